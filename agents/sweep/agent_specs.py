"""The agents and the fixed policies of a sweep, from their specs."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

from ahtenv import InputError
from ahtenv.core.validation import check_choice, make_unknown_error
from ahtenv.problem import Problem

from ..dqn.settings import DEFAULTS, list_setting_names
from ..files import to_json
from ..options import parse_options
from ..registry import parse_policy_spec
from ..runs.directory import Run
from ..user_code import import_object

type TrainingFunction = Callable[..., Any]  # (make_env, seed, total_timesteps) → agent


@dataclass(frozen=True)
class AgentSpec:
    """A built-in agent or the user's training `function`, with the `options` that distinguish it from its variants."""

    base_name: str
    function: TrainingFunction | None = None
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_spec(cls, spec: str | TrainingFunction) -> Self:
        """Parse "dqn", "module:function", either followed by ":key=value,…", or a function. Raises `InputError`."""
        if not isinstance(spec, str):
            named = getattr(spec, "func", spec)  # of a `functools.partial`
            module, name = getattr(named, "__module__", ""), getattr(named, "__name__", type(named).__name__)
            agent = cls(name if module == "__main__" else f"{module}:{name}", spec)
        elif match := re.fullmatch(r"([\w.]+:[\w.]+)(?::(.*))?", spec):
            agent, pairs = cls(match[1], import_object(match[1])), match[2]
        else:
            name, _, pairs = spec.partition(":")
            if name.lower() not in DEFAULTS:
                raise InputError(f"{make_unknown_error('agent', name, DEFAULTS)} Write your own as module:function.")
            agent = cls(name.lower())
        setting_names = agent.list_setting_names()
        options = parse_options(re.split(r",(?=\s*\w+=)", pairs)) if isinstance(spec, str) and pairs else {}
        for name in options:
            check_choice(f"{agent.base_name} setting", name, [name] if agent.accepts_setting(name) else setting_names)
        return replace(agent, options=options)

    @property
    def name(self) -> str:
        pairs = (
            f"{key}={value if isinstance(value, str) else to_json(value, None)}" for key, value in self.options.items()
        )
        return ":".join(filter(None, [self.base_name, ",".join(pairs)]))

    def list_setting_names(self) -> list[str]:
        """Return the names of the settings, with "**" if any is accepted. Raises `InputError` for a wrong signature."""
        if self.function is None:
            return list_setting_names(self.base_name)
        try:
            signature = inspect.signature(self.function)
            bound_names = signature.bind_partial(None, 0, 0).arguments
        except TypeError, ValueError:
            raise InputError(f"{self.base_name} must be a function of (make_env, seed, total_timesteps).") from None
        parameters = [each for name, each in signature.parameters.items() if name not in (*bound_names, "validate")]
        return ["steps", *("**" if each.kind is each.VAR_KEYWORD else each.name for each in parameters)]

    def accepts_setting(self, name: str) -> bool:
        """Whether `name` is a setting of this agent."""
        return not {name, "**"}.isdisjoint(self.list_setting_names())

    def select_settings(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Return the `settings` that this agent accepts."""
        return {name: value for name, value in settings.items() if self.accepts_setting(name)}


def locate_policy(spec: str, problem: Problem) -> tuple[str | None, str | None]:
    """Return the module of the policy `spec`, and the digest of its files. Each is None if it has none.

    Raises `InputError` if `spec` names nothing that exists for `problem`.
    """
    kind, name, pairs = parse_policy_spec(spec, problem)
    if kind == "object":
        import_object(name)
        return name.partition(":")[0], None
    if kind == "zip":
        statistics = parse_options(filter(None, pairs.split(","))).get("vecnormalize")
        return None, _hash_files([Path(str(path)) for path in (name, statistics) if path])
    return None, _hash_files([Path(name, "run.json"), Run(Path(name)).weights]) if kind == "run" else None


def _hash_files(paths: list[Path]) -> str:
    try:
        return sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16]
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}.") from None
