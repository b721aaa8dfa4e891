"""Adapters from user-defined agents to `Policy`."""

import inspect
from copy import copy
from typing import Any, Protocol

import numpy as np

from ahtenv import InputError
from ahtenv.belief import State
from ahtenv.core.arrays import Floats
from ahtenv.core.validation import check_distribution
from ahtenv.problem import Problem

from .policy import Policy, to_one_hot
from .user_code import import_object, report_user_errors
lazy from .sb3_policy import SB3Policy


class Actor(Protocol):
    """An agent that maps a batch of states to (n,) actions."""

    def act(self, state: State, rng: np.random.Generator, /) -> Any: ...


class Predictor(Protocol):
    """An agent with SB3's `predict`, which returns `(actions, state)`."""

    def predict(self, observation: Any, /, *, deterministic: bool) -> Any: ...


type Agent = Actor | Predictor


class ExternalPolicy(Policy):
    """Wraps `agent`, and raises `InputError` with `name` if it is not an `Agent` or if it fails.

    A `predict` that has an `action_masks` parameter receives the masks.
    """

    is_enumerable = False  # the agent may be stochastic, and returns only a sampled action

    def __init__(self, problem: Problem, agent: Any, name: str = "The agent") -> None:
        super().__init__(problem)
        if not _is_agent(agent):
            raise InputError(f"{name} needs act(state, rng) or predict(observations), and {agent!r} has neither.")
        if not hasattr(agent, "act") and problem.observation == "history":
            raise InputError(f"{name} needs memory for observation='history'. Use SB3's evaluate_policy.")
        self._agent, self._name = agent, name

    def probabilities(self, state: State) -> Floats:
        problem = self.problem
        if hasattr(self._agent, "act"):
            with report_user_errors(f"{self._name} failed in act(state, rng)"):
                actions = self._agent.act(state, self._rng)
        else:
            observations = problem.encoder.encode(state)
            with report_user_errors(f"{self._name} failed in actions, _ = predict(observations, deterministic=True)"):
                is_maskable = "action_masks" in inspect.signature(self._agent.predict).parameters
                masks = {"action_masks": problem.get_action_mask(state)} if is_maskable else {}
                actions, _ = self._agent.predict(observations, deterministic=True, **masks)
        return to_one_hot(problem.check_actions(np.asarray(actions), len(state)), len(problem.actions))


def import_policy(spec: str, problem: Problem) -> Policy:
    """Return `build_policy` of the object `spec` ("module:object") for `problem`."""
    return build_policy(import_object(spec), problem, f"The policy {spec}")


def build_policy(agent: Any, problem: Problem, name: str) -> Policy:
    """Return `adapt_agent` of `agent`, which may also be a class or function that builds an agent from `problem`."""
    if isinstance(agent, type) or (callable(agent) and not _is_agent(agent)):
        with report_user_errors(f"{name} has no act or predict method, and failed when it was called with the problem"):
            agent = agent(problem)
    return adapt_agent(agent, problem, name)


def adapt_agent(agent: Any, problem: Problem, name: str) -> Policy:
    """Return a policy for `problem` from `agent`: a `Policy`, an SB3 model or policy, or any other `Agent`."""
    if isinstance(agent, Policy):
        return _add_validation(_bind_policy(agent, problem, name), name)
    # Attributes identify SB3's objects, because `isinstance` would import torch for every agent.
    if hasattr(agent, "get_vec_normalize_env"):
        return SB3Policy(problem, agent.policy, name, agent.get_vec_normalize_env(), agent._last_obs)
    return SB3Policy(problem, agent, name) if hasattr(agent, "obs_to_tensor") else ExternalPolicy(problem, agent, name)


def _is_agent(agent: Any) -> bool:
    return hasattr(agent, "act") or hasattr(agent, "predict")


def _bind_policy(policy: Policy, problem: Problem, name: str) -> Policy:
    """Return `policy`, or a copy that is bound to `problem`, because rollouts run in `policy.problem`."""
    if policy.problem is problem:
        return policy
    actual, expected = ((len(each.model.hypotheses), len(each.actions)) for each in (policy.problem, problem))
    if actual != expected:
        raise InputError(f"{name} was built for (hypotheses, actions) {actual}, and this problem has {expected}.")
    bound_policy = copy(policy)
    bound_policy.problem = problem
    return bound_policy


def _add_validation(policy: Policy, name: str) -> Policy:
    """Return `policy`, or a copy that validates the result of `probabilities` if that method is user code."""
    if policy.probabilities.__module__.partition(".")[0] == __package__:
        return policy
    wrapper = copy(policy)

    def compute_probabilities(state: State) -> Floats:
        with report_user_errors(f"{name} failed in probabilities(state)"):
            probabilities = type(policy).probabilities(wrapper, state)
        shape = {"state": len(state), "action": len(policy.problem.actions)}
        return check_distribution(f"{name}'s probabilities", probabilities, **shape)

    wrapper.probabilities = compute_probabilities  # type: ignore[method-assign]
    return wrapper
