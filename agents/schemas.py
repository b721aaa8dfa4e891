"""Schemas of the training settings and of the JSON in run and sweep directories. Import lazily: pydantic is slow."""

import reprlib
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    ValidationError,
    model_validator,
)

from ahtenv import InputError
from ahtenv.core.validation import MAX_ENTRIES

type Fraction = Annotated[float, Field(ge=0, le=1)]
type Count = Annotated[int, Field(ge=1, le=MAX_ENTRIES)]

_REPLAY_KEYS = ("gradient_steps", "buffer_size", "exploration_initial", "exploration_final", "exploration_fraction")
_AGENT_KEYS = {  # what run.json or its settings must have, beyond the keys of every agent
    "dqn": ("lookahead", *_REPLAY_KEYS),
    "sb3-dqn": ("reward_unit", "learning_starts", "target_update_interval", *_REPLAY_KEYS),
    "sb3-ppo": ("reward_unit", "reward_clip", "activation", "epochs", "gae_lambda", "entropy_weight"),
}


class Schema(BaseModel):
    """A JSON object with strict types. Unknown keys are preserved."""

    model_config = ConfigDict(strict=True, extra="allow", allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse_json(cls, text: str | bytes, path: Path) -> dict[str, Any]:
        """Return the validated contents of `text`. Raises `InputError` naming `path` and the first invalid key."""
        try:
            return cls.model_validate_json(text).model_dump(by_alias=True, exclude_unset=True)
        except ValidationError as errors:
            error = errors.errors()[0]
        if error["loc"] == ("version",) and error["type"] == "literal_error":
            raise InputError(f"{path} has version {error['input']!r}, and this release reads version 1.")
        key = ".".join(map(str, error["loc"]))
        raise InputError(f"{path} is corrupt or was not written by ahtenv: {key and f'{key}: '}{error['msg']}.")


class TrainingSettings(Schema, validate_assignment=True):
    """The type and range of each key of dqn/settings.toml. The optional keys apply to some agents only."""

    steps: int = Field(ge=1, lt=2**63)
    envs: Count
    rollout: Count
    batch_size: int = Field(ge=1, le=2**18)
    learning_rate: PositiveFloat
    final_learning_rate: Fraction
    hidden: list[Annotated[int, Field(ge=1, le=4096)]]
    gamma: Fraction
    validations: Count
    validation_episodes: int = Field(ge=2, le=MAX_ENTRIES)
    gradient_steps: Count = 1
    buffer_size: Count = 1
    exploration_initial: Fraction = 0.0
    exploration_final: Fraction = 0.0
    exploration_fraction: float = Field(1.0, ge=1e-9, le=1)
    trace: Fraction = 0.0
    leniency: Fraction = 0.0
    shortlist: NonNegativeInt = 0
    learning_starts: NonNegativeInt = 0
    target_update_interval: Count = 1
    observation: Literal["action_features", "full", "belief"] = "full"
    reward_shaping: bool = False
    reward_unit: PositiveFloat = 1.0
    reward_clip: PositiveFloat = 1.0
    activation: Literal["relu", "silu", "tanh"] = "relu"
    random_action_rate: Fraction = 0.0
    weight_noise: NonNegativeFloat = 0.0
    epochs: Count = 1
    gae_lambda: Fraction = 0.0
    entropy_weight: NonNegativeFloat = 0.0

    @classmethod
    def check_setting(cls, name: str, value: Any) -> Any:
        """Return `value` as the type of the setting `name`. Raises `InputError` if it is invalid."""
        settings = cls.model_construct()
        try:
            setattr(settings, name, _to_builtin(value))
        except ValidationError as errors:
            error = errors.errors()[0]
            subject = name + "".join(f"[{index}]" for index in error["loc"][1:])
            rule = error["msg"].removeprefix("Input should ")
            raise InputError(f"{subject} must {rule}, not {reprlib.repr(error['input'])}.") from None
        return getattr(settings, name)


def _to_builtin(value: Any) -> Any:
    """Convert what strict validation would reject: tuples, NumPy scalars and integral floats such as 1e6."""
    if isinstance(value, list | tuple):
        return [_to_builtin(item) for item in value]
    if isinstance(value, int) or not isinstance(value, Real):
        return value
    return int(number) if (number := float(value)).is_integer() else number


class LookaheadParameters(Schema, extra="forbid"):
    """The keyword arguments of `Lookahead`."""

    gamma: Fraction
    centre: float
    scale: PositiveFloat
    risk_unit: PositiveFloat = 1.0
    shortlist: NonNegativeInt = 0


class RunRecord(Schema):
    """The contents of run.json."""

    version: Literal[1]
    created: str
    env: str
    agent: Literal["dqn", "sb3-dqn", "sb3-ppo"]
    seed: int = Field(ge=0, lt=2**32)
    settings: TrainingSettings
    lookahead: LookaheadParameters | None = None
    reward_unit: float | None = None

    @model_validator(mode="after")
    def check_agent_keys(self) -> Self:
        """Raise `ValueError` if a key that `agent` requires is missing."""
        keys = {
            name
            for model in (self, self.settings)
            for name in model.model_fields_set
            if getattr(model, name) is not None
        }
        if missing := [name for name in _AGENT_KEYS[self.agent] if name not in keys]:
            raise ValueError(f"{self.agent} requires {', '.join(missing)}")
        return self


class WeightsMetadata(Schema):
    """The metadata of weights.safetensors."""

    step: NonNegativeInt
    score: float
    returns: list[float]


class CheckpointMetadata(Schema):
    """The metadata of checkpoint.safetensors. The keys are attribute names of SB3's agents and buffers."""

    num_timesteps: NonNegativeInt
    update_count: NonNegativeInt = Field(alias="_n_updates")


class ReplayCheckpointMetadata(CheckpointMetadata):
    """The same for an agent with a replay buffer."""

    call_count: NonNegativeInt = Field(alias="_n_calls")
    exploration_rate: float
    pos: NonNegativeInt
    full: bool


class MeasurementMetadata(Schema):
    """The scalar fields of a `Measurement` and its `Estimate`."""

    name: str
    slack: float | None
    late_risk: float = 0.0
    measures: dict[str, Annotated[float, Field(strict=False, allow_inf_nan=True)]]  # stored as strings
    baseline: bool
    planned: bool
    bound: tuple[float, str, bool] | None


class JobMetadata(Schema):
    """The metadata of a sweep job's measured.safetensors."""

    version: Literal[1]
    job: dict[str, Any]
    seconds: float
    env_steps: NonNegativeInt | None = None
    measurements: list[MeasurementMetadata] = Field(min_length=1)


class SweepProblem(Schema, extra="ignore"):
    """The keys that identify a problem in a sweep's results.json. Equality ignores the other keys."""

    env: str
    arguments: dict[str, Any]


class SweepResults(Schema):
    """The keys that identify a sweep's results.json."""

    version: Literal[1]
    problems: list[SweepProblem]
    failures: list[str]
