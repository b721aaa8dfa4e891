"""Reading and writing the scalars of TensorBoard event files, without torch."""

import time
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

import numpy as np
lazy from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
lazy from tensorboard.compat.proto.event_pb2 import Event
lazy from tensorboard.summary.writer.event_file_writer import EventFileWriter

from ahtenv.core.arrays import Floats
from ahtenv.problem import Problem

TRAINING_RETURN_TAG = "rollout/ep_rew_mean"


def get_score_tag(problem: Problem) -> str:
    """Return the tag of the held-out score on `problem`."""
    return f"held_out/{problem.objective.score_name.replace(' ', '_')}"


def read_scalars(directory: Path, tag: str) -> Floats:
    """Return the (points, 2) steps and values of `tag` in `directory`."""
    events = EventAccumulator(str(directory)).Reload().Scalars(tag)
    return np.array([(event.step, event.value) for event in events])


def write_scalars(directory: Path, curves: Mapping[str, Floats]) -> None:
    """Write each of the (points, 2) `curves` of steps and values to `directory`, under its key as the tag."""
    with closing(EventFileWriter(str(directory))) as writer:
        for tag, points in curves.items():
            for step, value in points.tolist():
                summary = {"value": [{"tag": tag, "simple_value": value}]}
                writer.add_event(Event(wall_time=time.time(), step=round(step), summary=summary))
