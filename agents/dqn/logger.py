"""The TensorBoard logs of a run."""

from collections.abc import Mapping
from typing import Any

from stable_baselines3.common.logger import TensorBoardOutputFormat
from torch.utils.tensorboard import SummaryWriter
from torch.utils.tensorboard.summary import hparams

from ahtenv.problem import Problem

from ..files import to_json
from ..runs.directory import Run, get_problem_definition
from ..runs.events import get_score_tag

MAX_ARGUMENT_LENGTH = 100  # in characters, for each problem argument in the hyperparameter table


class TensorBoardLogger(TensorBoardOutputFormat):
    """SB3's TensorBoard output for `run` on `problem`, from `start_step` on, with the hyperparameters.

    Each of the `reference_scores` is a separate TensorBoard run with the agent's tag, so that all share one chart.
    """

    def __init__(self, run: Run, problem: Problem, reference_scores: Mapping[str, float], start_step: int) -> None:
        self._score_tag = get_score_tag(problem)
        # `purge_step` hides what a killed run logged after its last checkpoint.
        self.writer = SummaryWriter(run.directory, purge_step=start_step + 1 if start_step else None)
        self._is_closed, sign = False, problem.objective.score_sign
        self._best_baseline = sign * max(sign * score for score in reference_scores.values())
        self._reference_scores: dict[Any, float] = {  # by writer
            SummaryWriter(run.directory / name.replace(":", "_")): score for name, score in reference_scores.items()
        }
        values = {name: run.record[name] for name in ("env", "agent", "seed")} | run.record["settings"]
        values["hidden"] = str(values["hidden"])
        for name, value in get_problem_definition(problem).items():
            values[f"set/{name}"] = to_json(value, None)[:MAX_ARGUMENT_LENGTH]
        # TensorBoard applies one run's experiment summary to every run. Without any, it infers all columns.
        _experiment, *session = hparams(values, {})  # type: ignore[no-untyped-call]
        for summary in session:
            self.writer.file_writer.add_summary(summary)  # type: ignore[attr-defined]

    def log_score(self, step: int, score: float) -> None:
        """Log the held-out `score` and the reference scores at `step`, and flush."""
        self.writer.add_scalar("held_out/best_baseline", self._best_baseline, step)
        for writer, value in ({self.writer: score} | self._reference_scores).items():
            writer.add_scalar(self._score_tag, value, step)
            writer.flush()

    def close(self) -> None:
        """Flush and close the event files."""
        for writer in (self.writer, *self._reference_scores):
            writer.close()
