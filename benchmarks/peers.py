"""The peer libraries of speed.py, run in a separate virtual environment. Each input line requests one timing."""

import itertools
import json
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import pomdp_py
from pomdp_py.problems.tiger.tiger_problem import TigerProblem

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)  # one core, so no hand-off between threads
HORIZON = 50


def make_tiger_step():
    """Return a step function of pomdp-py's Tiger: the transition, the observation and the belief update."""
    problem = TigerProblem.create("tiger-left", 0.5, 0.15)
    agent, env = problem.agent, problem.env
    actions = itertools.cycle(sorted(agent.policy_model.get_all_actions(), key=str))

    def step():
        action = next(actions)
        env.state_transition(action, execute=True)
        observation = env.provide_observation(agent.observation_model, action)
        models = agent.observation_model, agent.transition_model
        agent.set_belief(pomdp_py.update_histogram_belief(agent.cur_belief, action, observation, *models))

    return step


def make_jax_step(hypothesis_count, experiment_count, env_count, axis):
    """Return AHT-v0's step under jit and vmap, with the envs along `axis`. Inputs and outputs are NumPy arrays."""
    rng = np.random.default_rng(0)
    probabilities = rng.uniform(0.2, 0.8, (experiment_count, hypothesis_count))
    log_table, probabilities = jnp.log(jnp.stack([1 - probabilities, probabilities], 1)), jnp.asarray(probabilities)
    initial_confidence = -np.log(hypothesis_count - 1)

    def step_env(z, confidence, truth, action, noise):
        z = z + log_table[action, (noise < probabilities[action, truth]).astype(jnp.int32)]
        z = z - z.max()
        weights, is_leader = jnp.exp(z), z == 0
        rival_mass = jnp.where(is_leader, 0, weights).sum() + (is_leader.sum(dtype=float) - 1)
        complements = jnp.where(is_leader, jnp.maximum(rival_mass, jnp.finfo(float).tiny), 1 + rival_mass - weights)
        belief = weights / (1 + rival_mass)
        after = (belief * (z - jnp.log(complements))).sum()
        return z, after, belief, after - confidence

    def advance(state, actions):
        key, z, confidence, truth, steps = state
        key, subkey = jax.random.split(key)
        noise, reset_noise = jax.random.uniform(subkey, (2, env_count), jnp.float32)
        step_batch = jax.vmap(step_env, (axis, 0, 0, 0, 0), (axis, 0, axis, 0))
        z, confidence, belief, reward = step_batch(z, confidence, truth, actions, noise)
        done = steps + 1 >= HORIZON
        z, confidence = (
            jnp.where(jnp.expand_dims(done, 1 - axis), 0, z),
            jnp.where(done, initial_confidence, confidence),
        )
        truth = jnp.where(done, (reset_noise * hypothesis_count).astype(jnp.int32), truth)
        return (key, z, confidence, truth, jnp.where(done, 0, steps + 1)), (belief, reward, done)

    z = jnp.zeros((hypothesis_count, env_count) if axis else (env_count, hypothesis_count))
    truth = jnp.asarray(rng.integers(hypothesis_count, size=env_count, dtype=np.int32))
    state = (
        jax.random.PRNGKey(0),
        z,
        jnp.full(env_count, initial_confidence, float),
        truth,
        jnp.zeros(env_count, jnp.int32),
    )
    compiled = jax.jit(advance, donate_argnums=0)
    actions = itertools.cycle(rng.integers(experiment_count, size=(100, env_count), dtype=np.int32))

    def step():
        nonlocal state
        state, results = compiled(state, next(actions))
        for result in results:
            np.asarray(result)

    return step


def time_step(step, duration=0.2):
    call_count, start_time = 0, time.perf_counter()
    while time.perf_counter() - start_time < duration:
        for _ in range(HORIZON):
            step()
        call_count += HORIZON
    return (time.perf_counter() - start_time) / call_count


steps_by_shape = {}
for line in sys.stdin:
    shape = json.loads(line)
    if line not in steps_by_shape:
        steps_by_shape[line] = [make_jax_step(*shape, axis) for axis in (0, 1)] if shape else [make_tiger_step()]
        for step in steps_by_shape[line]:
            step()
    print(min(map(time_step, steps_by_shape[line])), flush=True)  # the faster of JAX's two layouts
