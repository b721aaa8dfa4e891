"""The arguments `switching_costs` and `shared_costs`. Invalid ones raise an `InputError` that names the entry."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Bools, Floats
from ..core.errors import InputError
from ..core.validation import check_choice, check_nonnegative, check_number, check_size, find_name_index
from ..models.contexts import Context
from ..models.setups import SetupCosts
from .tables import find_index

SwitchingCosts = ArrayLike | Mapping[str, Mapping[str, float]] | None
SharedCosts = Mapping[str, Mapping[str, Any]] | None

_GROUP_KEYS = ("cost", "experiments")


def build_cost_context(
    switching_costs: SwitchingCosts,
    shared_costs: SharedCosts,
    experiments: Sequence[str],
    once: tuple[int, ...] = (),
    skip: int | None = None,
    known: tuple[int, ...] = (),
) -> Context:
    """Return the context of `experiments` with these costs and the once-only experiments `once`.

    The last experiment may be `skip`. Unless `switching_costs` has a row for it, it keeps the previous experiment.
    The `known` experiments neither pay a set-up cost nor cause one.
    """
    matrix = _build_switching_matrix(switching_costs, experiments, skip)
    is_member, group_costs = _build_groups(shared_costs, experiments)
    if known:
        matrix, is_free = matrix.copy(), np.isin(range(len(experiments)), known)
        matrix[is_free[: len(matrix)]], matrix[:, is_free], is_member[is_free] = 0, 0, False
    if not (matrix.any() or group_costs.any()):
        return Context(once=once, known=known)
    # Experiments with equal rows, such as those of one instrument, share a flag.
    _, first_rows, row_indices = np.unique(matrix, axis=0, return_index=True, return_inverse=True)
    flag_rows = np.sort(first_rows)
    is_last = np.zeros((len(experiments), len(flag_rows)), bool)
    is_last[: len(matrix)] = first_rows[row_indices, None] == flag_rows
    is_kept = np.broadcast_to(~is_last.any(axis=1, keepdims=True), is_last.shape)
    return SetupCosts(
        once=once,
        known=known,
        sets_flag=np.hstack([is_last, is_member]),
        keeps_flag=np.hstack([is_kept, np.ones_like(is_member)]),
        switching_costs=np.vstack([matrix[flag_rows], np.zeros(is_member.T.shape)]),
        setup_costs=np.vstack([np.zeros(is_last.T.shape), (is_member * group_costs).T]),
    )


def _build_switching_matrix(value: Any, experiments: Sequence[str], skip: int | None) -> Floats:
    """Return the (previous, next) costs. There is no row for `skip` unless `value` has one, and none if all are 0."""
    count = len(experiments)
    if value is None:
        return np.zeros((0, count))
    check_size("switching_costs", count, count)
    row_count = count if skip is None else skip
    if isinstance(value, Mapping):
        matrix, rows = np.zeros((count, count)), _index_entries("switching_costs", value, experiments)
        for previous, (path, row) in rows.items():
            for following, (entry_path, cost) in _index_entries(path, row, experiments).items():
                matrix[previous, following] = check_number(entry_path, cost, 0)
        matrix = matrix if skip in rows else matrix[:row_count]
    else:
        if np.isscalar(value):
            value = check_number("switching_costs", value, 0) * (1 - np.eye(row_count))
        elif isinstance(value, Sequence | np.ndarray) and len(value) == count:
            row_count = count
        matrix = check_nonnegative("switching_costs", value, previous=row_count, next=row_count)
        matrix = np.pad(matrix, [(0, 0), (0, count - row_count)])
    return matrix if matrix.any() else matrix[:0]


def _index_entries(path: str, table: Any, experiments: Sequence[str]) -> dict[int, tuple[str, Any]]:
    """Return the path and the value of each entry of the `table` at `path`, by the index of its experiment."""
    if not isinstance(table, Mapping):
        raise InputError(f"{path} must be a table of costs by the next experiment's name, not {table!r:.80}.")
    entries = {
        find_name_index(f"experiment in {path}:", str(name), experiments): (f"{path}.{name}", value)
        for name, value in table.items()
    }
    if len(entries) < len(table):
        raise InputError(f"{path} names one experiment twice.")
    return entries


def _build_groups(groups: Any, experiments: Sequence[str]) -> tuple[Bools, Floats]:
    """Return the (K, G) membership of the experiments in the `groups`, and the groups' (G,) costs."""
    groups = {} if groups is None else groups
    if not isinstance(groups, Mapping):
        example = '{"blood": {"cost": 5, "experiments": ["a", "b"]}}'
        raise InputError(f"shared_costs must be a table of groups, such as {example}, not {groups!r:.80}.")
    check_size("shared_costs", len(groups), len(experiments))
    is_member, costs = np.zeros((len(experiments), len(groups)), bool), np.zeros(len(groups))
    for index, (name, group) in enumerate(groups.items()):
        path = f"shared_costs.{name}"
        keys = (
            [check_choice(f"key in {path}:", key, _GROUP_KEYS) for key in group] if isinstance(group, Mapping) else []
        )
        if len(keys) < len(_GROUP_KEYS):
            raise InputError(f'{path} must be a table with "cost" and "experiments", not {group!r:.80}.')
        costs[index], members = check_number(f"{path}.cost", group["cost"], 0), group["experiments"]
        if not isinstance(members, list | tuple | range | np.ndarray) or not len(members):
            raise InputError(f"{path}.experiments must list at least one experiment, not {members!r:.80}.")
        is_member[[find_index(f"experiment in {path}", member, experiments) for member in members], index] = True
    return is_member, costs
