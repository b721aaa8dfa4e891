"""Run directories: the files that training writes, and loading policies from them. No pickle is loaded."""

import json
import warnings
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from importlib.metadata import version
from itertools import count, islice, pairwise
from pathlib import Path
from platform import python_version
from typing import Any, NamedTuple, Self

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

import ahtenv
from ahtenv import InputError
from ahtenv.action_features import INDEX, get_summary_size
from ahtenv.core.arrays import Array
from ahtenv.io.problem_files import read_problem_file
from ahtenv.problem import Problem

from ..files import TEMPORARY_PREFIX, to_json, write_atomically, write_text
from ..policy import Policy
from .differences import find_differences
from .lookahead import Lookahead, LookaheadPolicy
from .perceptron import ACTIVATIONS, NetworkPolicy, Perceptron, silu
lazy from ..schemas import RunRecord, Schema, WeightsMetadata

RUN_VERSION = 1
RUNS_DIRECTORY = Path("runs")
WORLD_ARGUMENTS = ("true_model", "recordings")  # they may name files, and a policy does not depend on them
_LIBRARIES = ("ahtenv", "gymnasium", "numpy", "stable-baselines3", "torch")


class TensorFile(NamedTuple):
    """The contents of a safetensors file."""

    arrays: dict[str, Array]
    metadata: dict[str, Any]

    def to_bytes(self) -> bytes:
        """Return the file's contents, with `metadata` as JSON under the key "notes"."""
        return save(self.arrays, {"notes": to_json(self.metadata, None)})

    def write_file(self, path: Path) -> None:
        """Write to `path` atomically."""
        with write_atomically(path) as temporary:
            temporary.write_bytes(self.to_bytes())

    @classmethod
    def read_file(cls, path: Path, schema: type[Schema] | None = None) -> Self:
        """Read `path`. Raises `InputError` if it is unreadable or its metadata violates `schema`."""
        try:
            with safe_open(path, "numpy") as file:
                metadata_text = file.metadata()["notes"]
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except (SafetensorError, OSError, TypeError, KeyError) as error:
            raise InputError(f"{path} is missing or corrupt: {error}.") from None
        return cls(arrays, (schema or Schema).parse_json(metadata_text, path))


class Run:
    """The files of one training run in `directory`."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.weights = directory / "weights.safetensors"  # the best network so far
        self.checkpoint = directory / "checkpoint.safetensors"  # exists until training has finished
        self.zip = directory / "model.zip"

    @classmethod
    def create_directory(cls, problem: Problem, directory: Path | None, **fields: Any) -> Self:
        """Create a run on `problem`, with `fields` in its run.json. `directory` defaults to a new one under runs/.

        Raises `InputError` if `directory` is not empty.
        """
        record = {
            "version": RUN_VERSION,
            "created": datetime.now(UTC).isoformat(timespec="microseconds"),
            "env": problem.env,
            **fields,
            "libraries": {"python": python_version()} | {name: version(name) for name in _LIBRARIES},
        }
        definition = to_json({"version": 1, "env": problem.env, **get_problem_definition(problem)}, None)
        run = cls(directory or _create_numbered_directory(f"{problem.env}-{fields['agent']}"))
        run.directory.mkdir(parents=True, exist_ok=True)
        record_file, problem_file = run.directory / "run.json", run.directory / "problem.json"
        for path in run.directory.iterdir():
            # An interrupted `create` of this problem can leave these behind.
            is_same_problem = path == problem_file and path.read_bytes() in (b"", definition.encode())
            if not (is_same_problem or path.name.startswith(TEMPORARY_PREFIX)):
                hint = ", or add --resume to continue its run" * record_file.exists()
                raise InputError(f"{run.directory} is not empty. Choose another --out{hint}.")
        record_file.touch(exist_ok=False)  # claims the directory against a concurrent run
        try:
            write_text(problem_file, definition)
            write_text(record_file, to_json(record))
        except BaseException:
            record_file.unlink()
            raise
        return run

    @property
    def is_finished(self) -> bool:
        """Whether training has completed."""
        return self.weights.exists() and not self.checkpoint.exists()

    @cached_property
    def record(self) -> dict[str, Any]:
        """The contents of run.json (see `RunRecord`). Raises `InputError` if it is missing or invalid."""
        path = self.directory / "run.json"
        try:
            return RunRecord.parse_json(path.read_bytes(), path)
        except FileNotFoundError, NotADirectoryError:
            raise InputError(f"{self.directory} is not a run directory: it has no run.json.") from None
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}.") from None

    @cached_property
    def problem(self) -> Problem:
        """The problem in problem.json, without its `WORLD_ARGUMENTS`."""
        with warnings.catch_warnings(action="ignore"):  # they were emitted when the run was created
            file = self.directory / "problem.json"
            arguments = read_problem_file(file).model_extra or {}
            return ahtenv.load_problem(file, **{name: None for name in WORLD_ARGUMENTS if name in arguments})

    def describe_differences(self, problem: Problem) -> str:
        """Return how `problem` differs from the training problem, or "".

        Names, the true model and reward shaping are ignored. So is the observation mode, unless `problem` names one
        and the agent is model-free.
        """
        if self.record["env"] != problem.env:
            return f"it was {self.record['env']}, and is now {problem.env}"
        if self.record["agent"] == "dqn" or "observation" not in problem.arguments:
            problem = replace(problem, observation=self.problem.observation)
        return "; ".join(islice(find_differences(self.problem, problem), 4))

    def check_problem(self, problem: Problem) -> None:
        """Raise `InputError` if `problem` differs from the training problem."""
        if differences := self.describe_differences(problem):
            raise InputError(f"{self.directory} was trained on a different problem: {differences}.")

    def read_weights(self) -> TensorFile:
        """Return the best weights and their `WeightsMetadata`. Raises `InputError` if the file is invalid."""
        return TensorFile.read_file(self.weights, WeightsMetadata)

    def load_policy(self, problem: Problem) -> Policy:
        """Return the trained policy. Raises `InputError` if `problem` differs or the weights are invalid."""
        self.check_problem(problem)
        if not self.weights.exists():
            raise InputError(f"{self.directory} has no weights yet. Continue its training with --resume.")
        weights = self.read_weights().arrays
        self._check_weights(weights, problem)
        return self.build_policy(weights, problem)

    def _check_weights(self, weights: dict[str, Array], problem: Problem) -> None:
        """Raise `InputError` unless `weights` are finite and have the shapes that run.json implies."""
        hidden_sizes = self.record["settings"]["hidden"]
        input_size, output_size = self.problem.observation_size, len(problem.actions)
        if self.record["agent"] == "dqn":
            input_size, output_size = problem.get_features(problem.start()).shape[1], 1
        elif self.problem.observation == "action_features":
            input_size, output_size = get_summary_size(input_size, output_size), INDEX
        expected: dict[str, tuple[int, ...]] = {}
        for index, (columns, rows) in enumerate(pairwise([input_size, *hidden_sizes, output_size])):
            expected |= {f"{2 * index}.weight": (rows, columns), f"{2 * index}.bias": (rows,)}
        if {name: layer.shape for name, layer in weights.items() if np.isfinite(layer).all()} != expected:
            raise InputError(f"{self.weights} does not contain the network that its run.json describes.")

    def build_policy(self, weights: dict[str, Array], problem: Problem) -> Policy:
        """Return this run's type of policy with `weights`, for `problem`. Neither is validated."""
        if self.record["agent"] == "dqn":
            return LookaheadPolicy(Lookahead(problem, **self.record["lookahead"]), Perceptron(weights, silu))
        activation = ACTIVATIONS[self.record["settings"].get("activation", "relu")]
        return NetworkPolicy(problem, Perceptron(weights, activation), self.problem.observation)


def get_problem_definition(problem: Problem) -> dict[str, Any]:
    """Return the arguments of `problem` as JSON values. Raises `InputError` if they cannot rebuild its model."""
    if problem.env not in ahtenv.FAMILIES:
        raise InputError("A run records its problem by id, so build the problem with ahtenv.make_problem.")
    definition = {}
    for name, value in problem.arguments.items():
        try:
            definition[name] = json.loads(to_json(value, None))
        except TypeError, ValueError:
            if name != "true_model":
                raise InputError(f"A run records its problem as JSON, which cannot store {name}={value!r}.") from None
    return definition


def drop_recordings(problem: Problem) -> Problem:
    """Return `problem` without its recordings, which are reserved for evaluation."""
    if problem.arguments.get("recordings") is None:
        return problem
    return ahtenv.make_problem(problem.env, **problem.arguments | {"recordings": None})


def find_matching_runs(problem: Problem, root: Path = RUNS_DIRECTORY) -> list[Run]:
    """Return the runs directly under `root` that were trained on `problem`, the latest first.

    A directory with an invalid run.json or problem.json is skipped with a warning.
    """
    matches = []
    for path in sorted(root.glob("*/run.json")):
        try:
            if not (run := Run(path.parent)).describe_differences(problem):
                matches.append(run)
        except InputError as error:
            warnings.warn(f"Skipped a run: {error}", stacklevel=2)
    return sorted(matches, key=lambda run: run.record["created"], reverse=True)


def _create_numbered_directory(stem: str) -> Path:
    for number in count(1):
        directory = RUNS_DIRECTORY / f"{stem.replace('/', '_')}-{number}"
        with suppress(FileExistsError):
            directory.mkdir(parents=True)
            break
    return directory
