"""One job of a sweep: its definition and its execution."""

import json
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any, Literal
from urllib.parse import quote

from ahtenv.core.streams import Purpose, make_episode_keys
from ahtenv.problem import Problem

from ..evaluation.comparison import measure_policy
from ..planning.optimal import is_optimal_cheap
from ..policy import Policy
from ..registry import list_default_baselines, make_policy
from ..runs.directory import drop_recordings
from ..user_code import make_named_problem
from .harness import Harness, Training
from .recording import close_recorders
from .sources import UserCode
from .storage import JobResults

BASELINES = "baselines"
MAX_NAME_LENGTH = 120  # of a job's directory
_JOB_LOCK = Lock()  # SB3 seeds global generators, so the threads of a Dask worker must not run jobs concurrently

type JobFiles = dict[str, bytes]  # by relative path


@dataclass(frozen=True)
class Job:
    """Evaluating the baselines or a fixed policy, or training and evaluating an agent. It is picklable."""

    env: str  # "module:id" where a module has to register it
    arguments: dict[str, Any]
    episodes: int
    agent: str = BASELINES  # the name in the results, which for one policy or baseline is its spec
    seed: int = 0
    settings: dict[str, Any] = field(default_factory=dict)
    recordings: bytes | None = field(default=None, repr=False)  # the contents of arguments["recordings"]
    kind: Literal["baselines", "policy", "built_in", "user"] = "baselines"
    code: UserCode | None = field(default=None, repr=False)  # of the agent, the policy and the env
    file_digest: str | None = None  # of a policy's files, which only the caller has
    is_nominal: bool = False  # whether training ignores `true_model`
    problem_name: str = ""  # for the report, in place of the id
    file_arguments: tuple[str, ...] = ()  # those that `problem_name` stands for

    @property
    def record(self) -> dict[str, Any]:
        """The fields that are stored with the results, which are reused only if these match."""
        names = ("env", "arguments", "episodes", "agent", "seed", "settings", "is_nominal")
        recordings = self.recordings and sha256(self.recordings).hexdigest()[:16]
        digest = self.file_digest or (self.code and self.code.digest)
        return {name: getattr(self, name) for name in names} | {"recordings": recordings, "code_digest": digest}

    @property
    def is_training(self) -> bool:
        return self.kind in ("built_in", "user")

    @property
    def budget(self) -> int | None:
        """The env steps that the agent may take. `dqn` has no budget, because it also queries the model."""
        return None if self.agent.partition(":")[0] == "dqn" else self.settings.get("steps")

    @property
    def name(self) -> str:
        """The name of the job's row in the results."""
        return f"{self.agent}-seed{self.seed}" if self.is_training else self.agent

    @property
    def directory(self) -> Path:
        """The path relative to the sweep's output directory. Jobs on one problem share a parent."""
        env = self.env.rpartition(":")[2].replace("/", "_")
        prefix = "" if self.is_training or self.name == self.kind else f"{self.kind}-"
        name = prefix + quote(self.name.replace(":", "@"), safe="@=,")
        name = name if len(name) <= MAX_NAME_LENGTH else f"{name[: MAX_NAME_LENGTH - 9]}-{hash_json(name)}"
        return Path(f"{env}-{hash_json(self.arguments)}" if self.arguments else env, name)

    @property
    def training_job(self) -> Job:
        """The job whose training this one uses. Jobs that differ only in an ignored `true_model` share it."""
        if not self.is_nominal:
            return self
        return replace(self, arguments={name: value for name, value in self.arguments.items() if name != "true_model"})

    def make_problem(self) -> Problem:
        """Build the job's problem from `recordings`, without access to the original file."""
        with warnings.catch_warnings(action="ignore"):  # they were emitted when the sweep was planned
            if self.recordings is None:
                return make_named_problem(self.env, self.arguments)
            with TemporaryDirectory() as temporary:
                path = Path(temporary, Path(self.arguments["recordings"]).name)
                path.write_bytes(self.recordings)
                problem = make_named_problem(self.env, self.arguments | {"recordings": path})
        return replace(problem, arguments=self.arguments)


def run_batch(jobs: Sequence[Job]) -> list[JobFiles]:
    """Run `jobs`, which share their `training_job`. They return their files, so workers need no shared disk."""
    first = jobs[0].training_job
    with _JOB_LOCK, ExitStack() as stack:
        run_directory, scratch_directory = (Path(stack.enter_context(TemporaryDirectory())) for _ in range(2))
        stack.callback(close_recorders)
        function = first.code and first.code.load_function(scratch_directory)
        if not first.is_training:
            return [_measure_job(first, _make_fixed_policies(first))]
        problem = drop_recordings(first.make_problem())
        harness = Harness(problem, first.seed, first.settings, run_directory, scratch_directory)
        if function:
            build_policy, training = harness.train_user_agent(function)
        else:
            build_policy, training = harness.train_built_in(first.agent.partition(":")[0])
        paths = filter(Path.is_file, run_directory.rglob("*"))
        files = {path.relative_to(run_directory).as_posix(): path.read_bytes() for path in paths}
        return [files | _measure_job(job, {job.name: build_policy(job.make_problem())}, training) for job in jobs]


def _make_fixed_policies(job: Job) -> dict[str, Policy]:
    problem, specs = job.make_problem(), [job.agent]
    if job.kind == "baselines" and job.agent == BASELINES:
        specs = list_default_baselines(problem) + ["optimal"] * is_optimal_cheap(problem)
        specs = ["random"] * ("random" not in specs) + specs
    return {spec: make_policy(spec, problem) for spec in specs}


def _measure_job(job: Job, policies: dict[str, Policy], training: Training | None = None) -> JobFiles:
    keys = make_episode_keys(0, job.episodes, Purpose.EVALUATION)
    measurements = [measure_policy(name, policy, keys) for name, policy in policies.items()]
    return JobResults(measurements, training or Training(0.0, None, {})).to_files(job.record)


def hash_json(value: Any) -> str:
    """Return a short hash of the JSON `value`."""
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:8]
