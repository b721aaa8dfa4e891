"""Parsing and formatting experiments, outcomes and decisions as text."""

from bisect import bisect_left
from dataclasses import dataclass
from math import isnan
from numbers import Integral
from typing import Any

import numpy as np

from ..belief import State
from ..core.arrays import Bools
from ..core.cells import clean_text, parse_limit, parse_number
from ..core.errors import InputError
from ..core.validation import check_integer, check_number, find_name_index
from .base import Model


@dataclass(frozen=True, eq=False)
class TextCodec[M: Model = Model]:
    """Names for discrete outcomes, with cuts for measured values, and numbers for continuous outcomes.

    Each `parse_` method raises `InputError` for invalid input.
    """

    model: M
    outcome_names: tuple[tuple[str, ...], ...] = ()  # of each experiment, where they differ from the model's
    # For each experiment that measures a number, the upper bounds of its first outcomes; the next is unbounded.
    cuts: tuple[tuple[float, ...], ...] = ()
    decision_names: tuple[str, ...] = ()  # where the decisions are not the hypotheses
    skip: int | None = None  # the experiment that has no outcome

    @property
    def marginal_names(self) -> tuple[str, ...]:
        """The names of the entries of `Model.marginals`."""
        return self.model.class_names

    def get_true_marginals(self, truth: Any) -> Bools:
        """Return a mask of the `marginal_names` that hold under the one hidden state `truth`."""
        return np.arange(len(self.model.class_names)) == truth

    def format_decision(self, decision: Any) -> str:
        """Return the name of one result of `Loss.decide`. A negative `decision` is inconclusive."""
        return "inconclusive" if decision < 0 else (self.decision_names or self.model.hypotheses)[decision]

    def parse_experiment(self, state: State, text: str) -> int:
        """Return the index of the experiment that `text` names in the one-row `state`."""
        return find_name_index("experiment", text, self.model.experiments)

    def parse_preparations(self, state: State, text: str) -> list[int]:
        """Return the preparatory actions that must precede the experiment that `text` names in the one-row `state`."""
        return []

    def is_deferred(self, experiment: int) -> bool:
        """Return whether `experiment` has no outcome to report now, so `parse_outcome` accepts None for it."""
        return experiment == self.skip

    def list_choices(self, experiment: int) -> tuple[str, ...]:
        """Return the outcomes of `experiment` that a prompt offers, or () if they are continuous."""
        names, cuts = self.get_outcome_names(experiment), self.cuts and self.cuts[experiment]
        return ("a number", *names[len(cuts) + 1 :]) if cuts else names

    def format_outcome(self, experiment: int, outcome: Any) -> str:
        """Return the text of one `outcome` of `experiment`."""
        if experiment == self.skip:
            return "nothing"
        if not self.model.is_discrete:
            return f"{outcome:.4g}"
        names = self.get_outcome_names(experiment)
        return names[outcome] if outcome < len(names) else f"number {outcome}"

    def parse_outcome(self, experiment: int, report: Any) -> Any:
        """Return the outcome of `experiment` that `report` reports, in the form that `Problem.advance` takes.

        For a discrete model, an integer is an outcome's index and text is its name. With cuts, text or a
        float is a measured value, and a detection limit such as "<0.5" falls in the range just beyond it.
        """
        if experiment == self.skip:
            return 0
        if self.model.is_discrete:
            return self._parse_discrete(experiment, report)
        try:
            return check_number("The outcome", float(report))
        except TypeError, ValueError:
            raise InputError(f"The outcome must be a finite number, not {report!r}.") from None

    def get_outcome_names(self, experiment: int) -> tuple[str, ...]:
        """Return the names of the outcomes of `experiment`, or () if they are continuous."""
        return self.outcome_names[experiment] if self.outcome_names else getattr(self.model, "outcomes", ())

    def _parse_discrete(self, experiment: int, report: Any) -> int:
        names, cuts = self.get_outcome_names(experiment), self.cuts[experiment] if self.cuts else ()
        value = parse_number(report, ".") if isinstance(report, str) else check_number("The outcome", report)
        if cuts and isnan(value) and report not in names:
            value = parse_limit(report, ".")
        if cuts and not isnan(value) and not isinstance(report, Integral):
            if names[0].endswith("%") and value > 1 and "%" not in str(report):
                raise InputError(f"This outcome is a percentage, so write {value:g}%.")
            return bisect_left(cuts, value)
        name_values = [parse_number(name, ".") for name in names]
        if isinstance(report, Integral) or (not isinstance(report, str) and all(map(isnan, name_values))):
            return check_integer("The outcome's index", report, 0, len(names) - 1)
        if report not in names and value in name_values and not isnan(value):
            return name_values.index(value)
        try:
            return find_name_index("outcome", report if report in names else clean_text(str(report)), names)
        except InputError as error:
            raise InputError(f"{error} Or give the measured number." if cuts else str(error)) from None
