"""Inference with a trained multilayer perceptron, in NumPy."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ahtenv.action_features import score_actions
from ahtenv.belief import State
from ahtenv.core.arrays import Array, Bools, Floats, Ints
from ahtenv.problem import Problem

from ..policy import Policy, to_one_hot


def relu(x: Floats) -> Floats:
    """Return max(x, 0), in place."""
    return np.maximum(x, 0, out=x)


def silu(x: Floats) -> Floats:
    """Return x σ(x), computed with tanh, which cannot overflow. Overwrites `x`."""
    x *= 0.5
    gate = np.tanh(x)
    gate += 1
    gate *= x
    return gate


ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {"relu": relu, "silu": silu, "tanh": np.tanh}


class Perceptron:
    """`weights` is the `state_dict` of a torch `Sequential` that alternates `Linear` layers and `activation`."""

    def __init__(self, weights: Mapping[str, Floats], activation: Callable[[Floats], Floats]) -> None:
        indices = range(0, len(weights), 2)
        self.layers = [(weights[f"{index}.weight"].T.copy(), weights[f"{index}.bias"].copy()) for index in indices]
        self._activation = activation

    def __call__(self, x: Floats) -> Floats:
        for depth, (weight, bias) in enumerate(self.layers):
            x = (self._activation(x) if depth else x) @ weight
            x += bias
        return x


class NetworkPolicy(Policy):
    """The greedy policy of a model-free agent's `network`, which was trained in the `observation` mode.

    The network's outputs are the actions' Q-values or logits, or with action features the weights of `score_actions`.
    """

    def __init__(self, problem: Problem, network: Perceptron, observation: str) -> None:
        super().__init__(problem)
        self._network, self._observation = network, observation
        self._encoder = replace(problem, observation=observation).encoder

    def probabilities(self, state: State) -> Floats:
        actions = self._select_actions(self._encoder.encode(state), self.problem.get_action_mask(state))
        return to_one_hot(actions, len(self.problem.actions))

    def predict(self, observation: ArrayLike, *arguments: Any, **options: Any) -> tuple[Array, None]:
        if self.problem.observation != self._observation:
            return super().predict(observation, *arguments, **options)
        problem = self.problem
        observations = problem.check_observations(np.atleast_2d(np.asarray(observation, np.float32)))
        needs_mask = problem.context.has_mask and self._observation != "action_features"
        mask = problem.get_action_mask(problem.decode_observations(observations)) if needs_mask else np.True_
        return self._select_actions(observations, mask).reshape(np.shape(observation)[:-1]), None

    def _select_actions(self, observations: Floats, mask: Bools | np.bool) -> Ints:
        """Return the (n,) best actions within `mask`. Action features hold their own mask."""
        if self._observation != "action_features":
            return np.where(mask, self._network(observations), -np.inf).argmax(axis=1)
        action_count, softplus = len(self.problem.actions), partial(np.logaddexp, 0)
        values, row_mask, actions = score_actions(observations, action_count, self._network, softplus)
        return actions[np.arange(len(actions)), np.where(row_mask, values, -np.inf).argmax(axis=1)].astype(np.int64)
