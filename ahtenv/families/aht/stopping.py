"""AHTStopping-v0: active hypothesis testing that pays for experiments until it stops."""

import json
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ...arguments.mixtures import Components, build_class_model, expand_rows
from ...arguments.setups import SharedCosts, SwitchingCosts, build_cost_context
from ...arguments.tables import Cuts, Names, Outcomes, build_costs, find_index
from ...core.errors import InputError
from ...core.validation import MAX_STEPS, check_integer, check_names, check_nonnegative, check_positive
from ...models.base import Model
from ...objectives.base import DEFAULT_PENALTY
from ...objectives.losses import Loss, LossMatrix, Penalty
from ...objectives.stopping import Stopping
from ...problem import Problem


def build_aht_stopping(
    *,
    likelihoods: ArrayLike | None = None,
    means: ArrayLike | None = None,
    sds: ArrayLike | None = None,
    prior: ArrayLike | None = None,
    components: Components = None,
    hypotheses: Names = None,
    experiments: Names = None,
    outcomes: Outcomes = None,
    cuts: Cuts = None,
    once: bool | Sequence[str | int] = False,
    known: Sequence[str | int] = (),
    costs: ArrayLike = 1.0,
    switching_costs: SwitchingCosts = None,
    shared_costs: SharedCosts = None,
    penalty: float | None = None,
    loss: ArrayLike | None = None,
    decisions: Names = None,
    max_steps: int = 500,
) -> Problem:
    """Run experiments, then stop and decide, minimizing the total of `costs` and expected loss."""
    horizon = check_integer("max_steps", max_steps, 1, MAX_STEPS)
    model, codec = build_class_model(
        components, likelihoods, means, sds, prior, hypotheses, experiments, outcomes, cuts
    )
    if not isinstance(known, list | tuple | range | np.ndarray):
        raise InputError(f"known must be a list of experiments, not {known!r:.80}.")
    known_indices = tuple(dict.fromkeys(find_index("experiment in known", item, model.experiments) for item in known))
    if len(known_indices) > horizon:
        raise InputError(
            f"Each of the {len(known_indices)} known facts takes a step, so max_steps={horizon} is too low."
        )
    is_known = np.isin(range(len(model.experiments)), known_indices)
    model = replace(model, costs=np.where(is_known, 0, build_costs(costs, len(model.experiments))))
    codec = replace(codec, decision_names=_parse_decisions(decisions, loss))
    objective = Stopping(horizon=horizon, loss=_build_loss(penalty, loss, model, codec.decision_names))
    once_indices = tuple(sorted({*_parse_once(once, model.experiments), *known_indices}))
    context = build_cost_context(switching_costs, shared_costs, model.experiments, once_indices, known=known_indices)
    return Problem(model, objective, context=context, codec=codec)


def _parse_once(once: bool | Sequence[str | int], experiments: tuple[str, ...]) -> tuple[int, ...]:
    if isinstance(once, bool):
        return tuple(range(len(experiments))) if once else ()
    if not isinstance(once, list | tuple | range | np.ndarray):
        raise InputError(f"once must be true, false or a list of experiments, not {once!r}.")
    if any(isinstance(item, bool | np.bool_) for item in once):
        flagged_names = [name for name, flag in zip(experiments, once, strict=False) if flag]
        raise InputError(
            "once lists the once-only experiments by name or index, not true or false for each. "
            f"Write once={json.dumps(flagged_names, ensure_ascii=False)}."
        )
    return tuple(sorted({find_index("experiment in once", item, experiments) for item in once}))


def _parse_decisions(decisions: Names, loss: ArrayLike | None) -> tuple[str, ...]:
    if decisions is None:
        return ()
    if loss is None:
        raise InputError("decisions names the columns of a loss matrix, so pass loss too.")
    if not isinstance(decisions, list | tuple | np.ndarray) or len(decisions) < 2:
        raise InputError(f"decisions must list at least two names, not {decisions!r:.80}.")
    return check_names("decisions", decisions, decisions)


def _build_loss(penalty: float | None, loss: ArrayLike | None, model: Model, decisions: Sequence[str]) -> Loss:
    hypotheses = model.class_names
    if loss is None:
        penalty = check_positive("penalty", DEFAULT_PENALTY if penalty is None else penalty)
        return Penalty(penalty) if model.class_masks is None else LossMatrix(penalty * ~model.class_masks.T)
    if penalty is not None:
        raise InputError(f"Pass either penalty={penalty!r} (equal for all errors) or a loss matrix, not both.")
    matrix = check_nonnegative("loss", loss, truth=len(hypotheses), decision=len(decisions) or None)
    if matrix.shape[1] != len(decisions or hypotheses):
        raise InputError(
            f"loss[truth][decision] needs one entry per decision: expected {len(hypotheses)}, found {matrix.shape[1]}. "
            "If the decisions are not the hypotheses, list their names in decisions."
        )
    if not matrix.any():
        raise InputError("loss must have a positive entry, but all entries are 0.")
    return LossMatrix(expand_rows(model, matrix))
