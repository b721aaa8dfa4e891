"""stable-baselines3 models as policies, from an object or a zip file."""

import inspect
import pickle
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import VecNormalize

from ahtenv import InputError
from ahtenv.action_features import has_action_features
from ahtenv.belief import State
from ahtenv.core.arrays import Array, Bools, Floats
from ahtenv.problem import Problem
from ahtenv.sb3 import ActionScoringPolicy

from .policy import Policy, to_one_hot
from .user_code import report_user_errors


class SB3Policy(Policy):
    """The deterministic actions of the SB3 policy `network`.

    `normalizer` holds the observation statistics from training. Without one, the `last_observations` from
    training must be unnormalized. Raises `InputError`, with `name`, if `network` is incompatible with `problem`.
    """

    def __init__(
        self,
        problem: Problem,
        network: Any,
        name: str,
        normalizer: VecNormalize | None = None,
        last_observations: Array | None = None,
    ) -> None:
        super().__init__(problem)
        if problem.observation == "history" or hasattr(network, "lstm_actor"):
            raise InputError(f"{name} needs memory (an LSTM, or observation='history'). Use SB3's evaluate_policy.")
        if has_action_features(network.observation_space, network.action_space):
            problem = replace(problem, observation="action_features")
        expected = (problem.observation_size,), len(problem.actions)
        for part, label in ((network, name), (normalizer, f"The VecNormalize of {name}")):
            if part and (actual := (part.observation_space.shape, getattr(part.action_space, "n", None))) != expected:
                raise InputError(f"{label} has (observation shape, actions) {actual}, and this problem has {expected}.")
        if normalizer is None and last_observations is not None and not _is_raw_observation(problem, last_observations):
            raise InputError(
                f"{name} was trained on normalized observations, and their statistics are missing. Pass the "
                "file from VecNormalize.save as MODEL.zip:trust=true,vecnormalize=FILE, or in Python load "
                "the model with env=VecNormalize.load(FILE, env)."
            )
        self._network, self._name, self._normalizer = network, name, normalizer
        self._encoder = problem.encoder

    def probabilities(self, state: State) -> Floats:
        observations = self._encoder.encode(state)
        if self._normalizer:
            observations = np.asarray(self._normalizer.normalize_obs(observations))
        with report_user_errors(f"{self._name} failed to predict actions"):
            actions = self._predict_actions(observations, self.problem.get_action_mask(state))
        return to_one_hot(actions, len(self.problem.actions))

    def _predict_actions(self, observations: Floats, action_masks: Bools) -> Any:
        """Maskable policies take the masks, and Q-networks choose among the allowed actions."""
        network = self._network
        if "action_masks" in inspect.signature(network.predict).parameters:
            return network.predict(observations, deterministic=True, action_masks=action_masks)[0]
        q_network = getattr(network, "q_net", None) or getattr(network, "quantile_net", None)
        if q_network is None:
            return network.predict(observations, deterministic=True)[0]
        network.set_training_mode(False)
        with torch.no_grad():
            quantiles = q_network(network.obs_to_tensor(observations)[0]).cpu().numpy()
        q_values = quantiles.reshape(len(observations), -1, action_masks.shape[1]).mean(axis=1)
        return np.where(action_masks, q_values, -np.inf).argmax(axis=1)


def load_sb3_policy(problem: Problem, path: Path, trust: Any = False, vecnormalize: Any = None) -> Policy:
    """Load the SB3 zip at `path` for `problem`. `vecnormalize` is the file that `VecNormalize.save` wrote.

    Raises `InputError` unless `trust` is true, because both files contain pickles, or if either is invalid.
    """
    if str(trust).lower() != "true":
        raise InputError(f"Loading {path} runs any code inside it. If you trust it, write {path}:trust=true.")
    with report_user_errors(f"Cannot load {path}"):
        data, parameters, _ = load_from_zip_file(path, device="cpu")
    if not data or "policy_class" not in data:
        raise InputError(f"{path} does not contain a stable-baselines3 model.")
    normalizer = None
    if vecnormalize is not None:
        with report_user_errors(f"Cannot load vecnormalize={vecnormalize}"):
            normalizer = pickle.loads(Path(str(vecnormalize)).read_bytes())
        if not isinstance(normalizer, VecNormalize):
            raise InputError(f"vecnormalize={vecnormalize} is not a file that VecNormalize.save wrote.")
    policy_class, options = data["policy_class"], data["policy_kwargs"]
    if policy_class is ActionScoringPolicy and "gae_lambda" in data:  # selects the actor-critic form
        options |= {"use_sde": False}
    with torch.random.fork_rng([]):  # initialising the layers draws from the global generator
        network = policy_class(data["observation_space"], data["action_space"], lambda _: 0.0, **options)
    network.load_state_dict(parameters["policy"])
    return SB3Policy(problem, network, str(path), normalizer, data.get("_last_obs"))


def _is_raw_observation(problem: Problem, observations: Array) -> bool:
    """Whether `observations` are within bounds and begin with any belief, as unnormalized ones do."""
    if problem.observation == "action_features":
        return bool(np.abs(observations).max() <= 1)
    beliefs = observations[:, : len(problem.model.hypotheses)]
    is_normalized = problem.updater.is_approximate or np.allclose(beliefs.sum(axis=1), 1, atol=1e-3)
    return bool(is_normalized and beliefs.min() >= 0 and np.abs(observations).max() <= 1)
