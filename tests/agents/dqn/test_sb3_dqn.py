import json

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.callbacks import BaseCallback
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import ahtenv
from ahtenv_agents import evaluate, make_policy, train
from ahtenv_agents.cli import main

SHORT_TRAINING = {"steps": 1024, "envs": 8, "validations": 1, "validation_episodes": 2}


class StepLimit(BaseCallback):
    def _on_step(self):
        self.logger.record("custom/steps", self.num_timesteps)
        return self.num_timesteps < 512


def test_plain_dqn_improves_return(tmp_path):
    """On this problem `random` scores 0.33, `ejs` 0.634 and the optimum 0.704."""
    problem = ahtenv.make_problem("AHT-v0", horizon=10)
    settings = {"steps": 20_000, "validations": 1, "validation_episodes": 8}
    untrained = train(problem, "sb3-dqn", out=tmp_path / "untrained", settings=settings | {"steps": 64})
    trained = train(problem, "sb3-dqn", out=tmp_path / "trained", settings=settings)
    before, after = evaluate(problem, [untrained.directory, trained.directory], 100)
    assert after.return_mean > max(before.return_mean + 0.1, 0.55)


@pytest.mark.parametrize(("agent", "algorithm"), [("sb3-dqn", DQN), ("sb3-ppo", PPO)])
def test_agent_matches_js_and_its_zip(agent, algorithm, tmp_path):
    problem = ahtenv.make_problem("ActiveLearning-v0")
    run = train(problem, agent, out=tmp_path, settings={"steps": 16_000, "validations": 1, "validation_episodes": 2})
    result, baseline = evaluate(problem, [run.directory, "js"], 31)
    assert result.return_mean > 1.1 * baseline.return_mean
    envs = gym.make_vec("ActiveLearning-v0", 32, observation="action_features")
    model, policy = algorithm.load(run.zip, device="cpu"), make_policy(run.directory, envs.unwrapped.problem)
    assert type(model).train is algorithm.train
    observations, _ = envs.reset(seed=0)
    for _ in range(15):
        actions = model.predict(observations, deterministic=True)[0]
        assert np.mean(policy.predict(observations)[0] == actions) > 0.9  # rounding decides ties
        observations = envs.step(actions)[0]


@pytest.mark.parametrize("agent", ["dqn", "sb3-dqn", "sb3-ppo"])
def test_callback_stops_training_and_run_resumes(agent, tmp_path):
    problem = ahtenv.make_problem("AHTStopping-v0", penalty=50)
    run = train(problem, agent, out=tmp_path, settings=SHORT_TRAINING, callback=StepLimit(), device="cpu")
    assert not run.is_finished
    assert EventAccumulator(str(tmp_path)).Reload().Scalars("custom/steps")[-1].value == 512
    steps = []
    train(
        problem, out=tmp_path, resume=True, callback=lambda names, _: steps.append(names["self"].num_timesteps) or True
    )
    assert run.is_finished
    assert (steps[0], steps[-1]) == (520, 1024)


def test_env_arguments_override_default_aids(tmp_path):
    problem = ahtenv.make_problem("NoisySearch-v0", bins=8, observation="full", reward_shaping=False)
    run = train(problem, "sb3-dqn", out=tmp_path, settings=SHORT_TRAINING)
    settings = json.loads((tmp_path / "run.json").read_text())["settings"]
    assert (settings["observation"], settings["reward_shaping"], settings["gamma"]) == ("full", False, 1)
    assert DQN.load(run.zip).observation_space == gym.make("NoisySearch-v0", bins=8).observation_space
    with pytest.raises(ahtenv.InputError, match="observation was full, and is now belief"):
        run.load_policy(ahtenv.make_problem("NoisySearch-v0", bins=8, observation="belief"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--device", "cuda:99"], "device='cuda:99' is not available"),
        (["--device", "gpu"], "device='gpu' is not available"),
        (["--set", "observation=action_features"], "dqn cannot learn from observation='action_features'"),
        (["--agent", "sb3-ppo", "--setting", "batch_size=1"], "batch_size"),
        (["--agent", "sb3-dqn", "--set", "observation=full", "--setting", "observation=belief"], "contradicts"),
    ],
)
def test_invalid_options_are_rejected(options, message, tmp_path, capsys):
    assert main(["train", "--env", "AHT-v0", "--out", str(tmp_path / "run"), *options]) == 2
    assert message in " ".join(capsys.readouterr().err.split())
    assert not (tmp_path / "run").exists()
