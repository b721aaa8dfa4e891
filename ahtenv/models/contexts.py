"""The observed state outside the belief, which sets the action mask and the history-dependent costs."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from ..belief import State
from ..core.arrays import Array, Bools, Floats, Ints
from ..core.errors import InputError
from ..core.introspection import is_built_in
from ..core.validation import check_entries


@dataclass(frozen=True, eq=False, kw_only=True)
class Context:
    """Defines `State.used`, the flags of the once-only experiments, and `State.record`.

    Both are initially zero. They are part of the observation, of the successors in look-ahead, and of the key
    on which exact evaluation merges states. A model may condition its likelihood on them.
    """

    once: tuple[int, ...] = ()  # experiments that give no new evidence when repeated
    known: tuple[int, ...] = ()  # once-only experiments that come first, in this order, before any other action

    # True declares that value functions may ignore the record, so look-ahead need not compute it.
    is_passive: ClassVar[bool] = False
    # False declares that the next record depends only on the record and the experiment, even if the result is missing.
    reads_outcomes: ClassVar[bool] = True
    # The fields to which the extra costs are proportional, so that planners can convert them to another unit.
    proportional_fields: ClassVar[tuple[str, ...]] = ()

    @property
    def record_size(self) -> int:
        """R, the number of entries in a state's record."""
        return 0

    @property
    def round_action(self) -> int | None:
        """The action that submits a round of deferred experiments, or None if there are no rounds."""
        return None

    @property
    def preparatory_actions(self) -> range:
        """The actions that only set up a later experiment, and so do not count as experiments."""
        return range(0)

    def check_action(self, state: State, action: int) -> None:
        """Raise `InputError` if the advisor must refuse `action` in the one-row `state`."""

    def update_record(self, state: State, experiments: Ints, outcomes: Array) -> Floats:
        """Return a new (n, R) float32 record in [−1, 1], after the (n,) `experiments` in `state` gave `outcomes`.

        In look-ahead on a continuous model the branches have no outcome values, so `outcomes` is NaN.
        """
        return state.record

    def check_record(self, record: Floats, count: int) -> None:
        """Raise `InputError` unless `record`, from `update_record`, has shape (`count`, R) and is in [−1, 1]."""
        name, expected = f"{type(self).__name__}.update_record", (count, self.record_size)
        if record.shape != expected:
            raise InputError(f"{name} must return shape {expected}, not {record.shape}.")
        check_entries(f"{name}()", record, np.abs(record) <= 1, "must be from −1 to 1")

    def restrict_mask(self, state: State, mask: Bools) -> None:
        """Set the entries of the (n, actions) `mask` to False where `state` excludes an action."""
        mask[:, self._once_indices] &= ~state.used
        if self.known:
            is_pending = mask[:, self.known]
            rows = np.flatnonzero(is_pending.any(axis=1))
            mask[rows] = False
            mask[rows, np.take(self.known, is_pending[rows].argmax(axis=1))] = True

    def is_terminal(self, state: State) -> Bools:
        """Return (n,) whether the context ends an episode in `state`, in addition to the objective."""
        return np.zeros(len(state), bool)

    def get_extra_costs(self, state: State, experiments: Ints) -> Floats:
        """Return the (n, C) non-negative costs that `state` adds to those of the (n, C) `experiments`."""
        return np.zeros(experiments.shape)

    def get_setup_indices(self, experiment_count: int) -> Ints:
        """Return (K,) indices, equal only for experiments with the same extra costs and effect on later ones."""
        return np.arange(experiment_count) * self.has_extra_costs

    def get_features(self, state: State) -> Array:
        """Return the (n, F) inputs of a value function that describe the context of `state`."""
        is_ignored = self.is_passive or not self.record_size
        return state.used if is_ignored else np.hstack([state.used, state.record])

    def mark_used(self, used: Bools, actions: Ints) -> tuple[Bools, Bools]:
        """Return the flags `used` after the (n,) `actions`, and (n,) which of those repeat a used experiment."""
        is_selected = actions[:, None] == self._once_indices
        return used | is_selected, (is_selected & used).any(axis=1)

    @cached_property
    def is_built_in(self) -> bool:
        """Whether the class is defined in `ahtenv`. The step validates the records of other classes."""
        return is_built_in(type(self))

    @cached_property
    def has_extra_costs(self) -> bool:
        """Whether a subclass overrides `get_extra_costs`."""
        return type(self).get_extra_costs is not Context.get_extra_costs

    @cached_property
    def can_terminate(self) -> bool:
        """Whether a subclass overrides `is_terminal`."""
        return type(self).is_terminal is not Context.is_terminal

    @cached_property
    def has_mask(self) -> bool:
        """Whether `restrict_mask` can exclude an action."""
        return bool(self.once) or type(self).restrict_mask is not Context.restrict_mask

    @cached_property
    def is_stationary(self) -> bool:
        """Whether the belief and the flags `used` determine the mask, the costs and the value of a state."""
        has_custom_mask = type(self).restrict_mask is not Context.restrict_mask
        has_custom_rules = self.has_extra_costs or has_custom_mask or self.can_terminate
        return not (has_custom_rules or (self.record_size and not self.is_passive))

    @cached_property
    def _once_indices(self) -> Ints:
        return np.array(self.once, np.int64)
