import re

import numpy as np
import pytest

import ahtenv
from ahtenv_agents.dqn.settings import DEFAULTS, resolve_settings
from ahtenv_agents.schemas import TrainingSettings

PROBLEM = ahtenv.make_problem("AHT-v0")


def test_schema_covers_default_settings():
    assert {*resolve_settings(agent, PROBLEM, {}) for agent in DEFAULTS} == TrainingSettings.model_fields.keys()


@pytest.mark.parametrize("agent", DEFAULTS)
def test_tables_have_known_ids_and_keys(agent):
    tables = DEFAULTS[agent]
    assert tables.keys() <= {"default", *ahtenv.FAMILIES}
    for table in tables.values():
        keys = {*table, *table.get("plain", ()), *table.get("unshaped", ())}
        assert keys <= {*tables["default"], "plain", "unshaped"}


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("steps", 1e6, 1_000_000),
        ("steps", "auto", "auto"),
        ("envs", np.int64(8), 8),
        ("gamma", 1, 1.0),
        ("gamma", np.float32(0.5), 0.5),
        ("hidden", (8, np.int32(4)), [8, 4]),
    ],
)
def test_override_is_converted_to_builtin_type(name, value, expected):
    assert repr(resolve_settings("dqn", PROBLEM, {name: value})[name]) == repr(expected)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("steps", 1.5, "steps must be a valid integer, not 1.5."),
        ("steps", True, "steps must be a valid integer, not True."),
        ("steps", "64", "steps must be a valid integer, not '64'."),
        ("steps", 10**400, "steps must be less than"),
        ("gamma", "auto", "gamma must be a valid number, not 'auto'."),
        ("learning_rate", np.inf, "learning_rate must be a finite number, not inf."),
        ("batch_size", 2**18 + 1, "batch_size must be less than or equal to 262144, not 262145."),
        ("hidden", 64, "hidden must be a valid list, not 64."),
        ("hidden", [64, 0], "hidden[1] must be greater than or equal to 1, not 0."),
        ("learning_starts", 0, "Unknown dqn setting 'learning_starts'."),
    ],
)
def test_invalid_override_is_rejected(name, value, message):
    with pytest.raises(ahtenv.InputError, match=re.escape(message)):
        resolve_settings("dqn", PROBLEM, {name: value})
