"""Counting the env steps and the episode returns of a training run, in every process that it starts."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from ahtenv.core.arrays import Floats, Ints

CURVE_POINT_COUNT = 20

_open_files: dict[tuple[StepRecorder, int], tuple[Ints, BinaryIO]] = {}  # by recorder and process id


class TrainingRecord(NamedTuple):
    """What the envs of a training run recorded."""

    steps_by_observation: dict[str, int]  # has every mode of which an env was made
    curve: Floats  # (points, 2) env steps, and the mean task return of the episodes that ended since the last point

    @property
    def env_steps(self) -> int:
        return sum(self.steps_by_observation.values())


@dataclass(frozen=True)
class StepRecorder:
    """A picklable `Problem.on_step` for envs in the `observation` mode. Each process has its files in `directory`."""

    directory: Path
    observation: str

    def __post_init__(self) -> None:
        self(0, np.empty(0))

    def __call__(self, step_count: int, returns: Floats) -> None:
        if (key := (self, os.getpid())) not in _open_files:
            # Both files are unbuffered, because the process of a vector env may be killed at any time.
            stem = self.directory / f"{self.observation}-{os.getpid()}"
            counter: Ints = np.asarray(np.memmap(stem.with_suffix(".steps"), np.int64, "w+", shape=1))
            _open_files[key] = counter, stem.with_suffix(".episodes").open("wb", buffering=0)
        counter, episode_file = _open_files[key]
        counter += step_count
        if len(returns):
            episode_file.write(np.column_stack([np.full(len(returns), counter[0]), returns]).tobytes())


def close_recorders() -> None:
    """Close this process's files. Call it once the training run has ended."""
    while _open_files:
        _open_files.popitem()[1][1].close()


def count_steps(directory: Path) -> dict[Path, int]:
    """Return the step count in each counter file of the recorders on `directory`."""
    return {path: int(np.fromfile(path, np.int64).sum()) for path in sorted(directory.glob("*.steps"))}


def read_record(directory: Path) -> TrainingRecord:
    """Return what the recorders on `directory` have recorded. Processes are assumed to have run concurrently."""
    steps_by_observation, sums = dict[str, int](), np.zeros((2, CURVE_POINT_COUNT))
    for path, step_count in count_steps(directory).items():
        observation = path.stem.partition("-")[0]
        steps_by_observation[observation] = steps_by_observation.get(observation, 0) + step_count
        steps, returns = np.fromfile(path.with_suffix(".episodes")).reshape(-1, 2).T
        bins = (steps.astype(np.int64) * CURVE_POINT_COUNT - 1) // max(step_count, 1)
        sums += [np.bincount(bins, weights, CURVE_POINT_COUNT) for weights in (returns, np.ones(len(returns)))]
    bins = sums[1].nonzero()[0]
    steps = (bins + 1) / CURVE_POINT_COUNT * sum(steps_by_observation.values())
    return TrainingRecord(steps_by_observation, np.column_stack([steps, sums[0, bins] / sums[1, bins]]))
