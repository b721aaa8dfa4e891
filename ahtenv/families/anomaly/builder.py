"""AnomalyDetection-v0: certifying that a system is safe (Mitra's slides, from "Testing for Anomalies")."""

from collections.abc import Sequence
from itertools import combinations
from math import comb
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...arguments.channels import build_binary_channel, build_gaussian_channel
from ...arguments.objectives import DEFAULT_DETECTION, DEFAULT_THRESHOLD, build_confidence
from ...arguments.sets import build_membership_matrix, format_set
from ...core.arrays import Floats, Ints
from ...core.errors import InputError
from ...core.validation import (
    check_array,
    check_broadcast,
    check_choice,
    check_distribution,
    check_entries,
    check_integer,
    check_names,
    check_number,
    check_size,
)
from ...models.base import Model
from ...models.labellings import MatrixLabelling
from ...problem import Problem
from .codec import AnomalyCodec
from .model import AnomalyModel

DEFAULT_MEANS = {"gaussian": (0.0, 1.0), "binary": (0.4, 0.6)}  # (healthy, anomalous), by the value of `readings`
MAX_COMPONENTS = 2048
MAX_GROUPS = 65_536
MAX_HETEROGENEOUS_SIZE = 100  # of a group whose members have different mean shifts


def build_anomaly_detection(
    *,
    components: int = 8,
    horizon: int = 100,
    readings: str = "gaussian",
    healthy: ArrayLike | None = None,
    anomalous: ArrayLike | None = None,
    sd: ArrayLike | None = None,
    group_size: int | Sequence[int] | None = None,
    groups: str | Sequence[Sequence[int]] = "adjacent",
    dilution: float | None = None,
    prior: ArrayLike | None = None,
    threshold: float = DEFAULT_THRESHOLD,
    detection: float = DEFAULT_DETECTION,
) -> Problem:
    """Certify within `horizon` readings that none of a system's `components` is anomalous."""
    component_count = check_integer("components", components, 1, MAX_COMPONENTS)
    if prior is None:
        prior = [0.5, *[0.5 / component_count] * component_count]
    prior_belief = check_distribution("prior (safe, then each component)", prior, hypothesis=component_count + 1)
    objective = build_confidence(horizon, prior_belief, 0, threshold, detection)
    healthy, anomalous, sds = _check_readings(readings, healthy, anomalous, sd, component_count)

    members = _build_groups(groups, group_size, component_count)
    dilution = 1 / max(component_count - 1, 1) if dilution is None else check_number("dilution", dilution, 0, 1)
    strengths = np.maximum(1 - dilution * (members.sum(axis=1) - 1), 0)
    names = [format_set("component", np.flatnonzero(group) + 1) for group in members]
    if len(untested := np.flatnonzero((strengths @ members < 1e-9) & (prior_belief[1:] > 0))):
        raise InputError(
            f"No reading can clear component {untested[0] + 1}: it is in no group, or dilution {dilution:.4g} "
            "removes the anomaly's signal from its groups."
        )
    labels, means = _compute_diluted_means(members, strengths, healthy, anomalous - healthy)
    group_sds = np.sqrt(members @ sds**2 / members.sum(axis=1))
    parameters, settings = np.unique(np.column_stack([group_sds, means]).round(14), axis=0, return_inverse=True)
    model = AnomalyModel(
        hypotheses=("safe", *(f"component {j + 1}" for j in range(component_count))),
        experiments=check_names("groups", names, names),
        prior=prior_belief,
        costs=np.ones(len(names)),
        labelling=MatrixLabelling(np.pad(labels, [(0, 0), (1, 0)]), means.shape[1]),
        channel=_build_channel(readings, parameters[:, 1:], parameters[:, :1]),
        settings=settings,
        is_symmetric=not np.ptp([healthy, anomalous, sds], axis=1).any() and _is_exchangeable(members),
    )
    return Problem(model, objective, codec=AnomalyCodec(model))


def _check_readings(readings: str, healthy: Any, anomalous: Any, sd: Any, count: int) -> tuple[Floats, Floats, Floats]:
    """Return the healthy means, anomalous means and standard deviations of `count` components, with defaults."""
    default_healthy, default_anomalous = DEFAULT_MEANS[check_choice("readings", readings, DEFAULT_MEANS)]
    healthy = check_broadcast("healthy", default_healthy if healthy is None else healthy, component=count)
    anomalous = check_broadcast("anomalous", default_anomalous if anomalous is None else anomalous, component=count)
    check_entries("anomalous", anomalous, anomalous != healthy, "must differ from that component's healthy reading")
    sds = check_broadcast("sd", 1.0 if sd is None else sd, component=count)
    check_entries("sd", sds, sds > 0, "must be above 0")
    if readings == "binary":
        if sd is not None:
            raise InputError(f"sd={sd!r} requires Gaussian readings. Binary ones are defined by P(reading = 1).")
        check_entries("healthy", healthy, (healthy >= 0) & (healthy <= 1), "must be a probability")
        requirement = "must be strictly between 0 and 1, or one reading could make the confidence infinite"
        check_entries("anomalous", anomalous, (anomalous > 0) & (anomalous < 1), requirement)
    return healthy, anomalous, sds


def _build_groups(groups: Any, group_size: Any, component_count: int) -> Ints:
    """Return the (K, `component_count`) membership matrix of the groups."""
    if not isinstance(groups, str):
        if group_size is not None:
            raise InputError(f"Pass either a list of groups or group_size={group_size!r}, not both.")
        return build_membership_matrix("groups", groups, component_count, first=1)
    group_size = 1 if group_size is None else group_size
    sizes = [group_size] if np.isscalar(group_size) else check_array("group_size", group_size, size=None).tolist()
    sizes = sorted({check_integer("group_size", size, 1, component_count) for size in sizes})
    if check_choice("groups", groups, ("adjacent", "any")) == "adjacent":
        check_size("The table of groups", len(sizes) * component_count, component_count, 2)
        offsets = (np.arange(component_count) - np.arange(component_count)[:, None]) % component_count
        blocks = [offsets[: 1 if size == component_count else None] < size for size in sizes]
        return np.vstack(blocks).astype(np.int8)
    if sum(comb(component_count, size) for size in sizes) > MAX_GROUPS:
        raise InputError(f"groups='any' with group_size={sizes} exceeds {MAX_GROUPS:,} groups. Use groups='adjacent'.")
    subsets = [group for size in sizes for group in combinations(range(component_count), size)]
    return build_membership_matrix("groups", subsets, component_count)


def _is_exchangeable(members: Ints) -> bool:
    """Return whether `members` has every subset of each group size, so that it is invariant under permutations."""
    sizes = np.unique(members.sum(axis=1)).tolist()
    return len(members) == sum(comb(members.shape[1], size) for size in sizes)


def _compute_diluted_means(members: Ints, strengths: Floats, healthy: Floats, shifts: Floats) -> tuple[Ints, Floats]:
    """Return the (K, components) labels of each group's members, and the (K, L) mean reading under each label.

    A group reads the average of its members' healthy means, plus an anomalous member's shift. Dilution
    moves all of these towards the midpoint of the healthy and the average anomalous reading.
    """
    sizes, labels = members.sum(axis=1), members
    if np.ptp(shifts):  # each member then needs a separate label
        check_integer("The size of a group whose members' readings differ", sizes.max(), 1, MAX_HETEROGENEOUS_SIZE)
        check_size("The table of groups", *members.shape, int(sizes.max()) + 1)
        labels = (members * members.cumsum(axis=1)).astype(np.int8)
    rows, columns = labels.nonzero()
    offsets = np.zeros((len(labels), int(labels.max()) + 1))
    offsets[rows, labels[rows, columns]] = shifts[columns]
    centres = members @ shifts / (2 * sizes)
    baselines = members @ healthy / sizes + centres * (1 - strengths)
    return labels, baselines[:, None] + offsets * strengths[:, None]


def _build_channel(readings: str, means: Floats, sds: Floats) -> Model:
    if readings == "gaussian":
        return build_gaussian_channel(means, sds.repeat(means.shape[1], axis=1))
    if not ((means >= 0) & (means <= 1)).all() or ((means % 1 == 0) & (means != means[:, :1])).any():
        raise InputError(
            "With these values of healthy and anomalous, an anomaly moves some group's P(reading = 1) to 0, 1 or "
            "beyond. Group components with similar means, or use readings='gaussian'."
        )
    return build_binary_channel(means, ("0", "1"))
