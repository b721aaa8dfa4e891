"""Prints the settings of sb3-dqn on every id in RL Zoo's format: examples/integrations/rl_zoo.yml."""

import json
from dataclasses import replace

import ahtenv
from ahtenv_agents.dqn.agents import get_sb3_options
from ahtenv_agents.dqn.settings import LEARNING_AIDS, resolve_settings

ENV_COUNT = 8  # RL Zoo builds and steps its envs one by one, so it gets fewer, with longer rollouts
HEADER = """\
# python -m rl_zoo3.train --algo dqn --env AHT-v0 --gym-packages ahtenv --eval-freq -1 --conf-file rl_zoo.yml
# The settings of sb3-dqn. Generated from agents/dqn/settings.toml by benchmarks/rl_zoo.py.
# RL Zoo's evaluation env ignores the env_kwargs here. To evaluate during training, replace --eval-freq -1 with
# --eval-env-kwargs "observation:'action_features'", or omit it on AHT-v0.
"""


def get_class_path(value):
    return f"{value.__module__}.{value.__name__}"


def format_entry(env):
    """Return the YAML for the id `env`. RL Zoo evaluates the strings that hold Python."""
    problem = ahtenv.make_problem(env)
    settings = resolve_settings("sb3-dqn", problem, {})
    aids = {name: settings[name] for name in LEARNING_AIDS}
    record = {"agent": "sb3-dqn", "settings": settings, "reward_unit": settings["reward_unit"]}
    options = get_sb3_options(replace(problem, **aids), record)
    policy, policy_options = options["policy"], options["policy_kwargs"]
    activation = policy_options.pop("activation_fn").__name__
    options |= {
        "policy": policy if isinstance(policy, str) else get_class_path(policy),
        "policy_kwargs": f"dict({policy_options}, activation_fn=nn.{activation})",
        "replay_buffer_class": f"get_class_by_name('{get_class_path(options['replay_buffer_class'])}')",
        "replay_buffer_kwargs": str(options["replay_buffer_kwargs"]).replace("inf", "np.inf"),
        "buffer_size": min(settings["steps"], 100_000),
        "train_freq": settings["envs"] * settings["rollout"] // ENV_COUNT,
    }
    entry = {"env_kwargs": aids, "n_timesteps": settings["steps"], "n_envs": ENV_COUNT}
    entry |= {"learning_rate": f"lin_{settings['learning_rate']}"} | options
    return f"\n{env}:\n" + "".join(f"  {name}: {json.dumps(value)}\n" for name, value in entry.items())


def format_file():
    return HEADER + "".join(map(format_entry, ahtenv.FAMILIES))


if __name__ == "__main__":
    print(format_file(), end="")
