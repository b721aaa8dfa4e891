"""The figures in docs/envs/group-testing.md. An optional argument is the KEMRI pools' CSV, which is replayed."""

import sys
import time

import numba
import numpy as np
import pandas as pd

import ahtenv
from ahtenv.core.streams import Purpose, make_episode_keys
from ahtenv_agents import evaluate, make_policy
from ahtenv_agents.estimation.rollouts import run_rollouts

PLATE, NOISELESS = "GroupTestingPlate-v0", {"sensitivity": 1, "specificity": 1, "dilution": 0}


def reproduce_published():
    """Print the mean test counts of the schemes that have published figures."""
    noisy = {"prevalence": 0.01, "sensitivity": 0.99, "specificity": 0.99}
    retests = [{"name": "pool", "sensitivity": 0.977}, {"name": "retest", "max_pool": 1}]
    for spec, arguments, episode_count in [
        ("dorfman:pool=10", {"people": 10, **noisy}, 40_000),
        ("dorfman:pool=11", {"people": 11, **noisy}, 40_000),
        ("hierarchical:stages=30-10-1", {"people": 30, "prevalence": 0.0193}, 10_000),
        ("array:side=5", {"people": 25, "assays": retests}, 5000),
        ("dorfman:pool=5", {"people": 100}, 6000),
        ("sterrett:pool=7", {"people": 7}, 40_000),
        ("nested", {"people": 100}, 6000),
        ("js", {"people": 100}, 6000),
    ]:
        (result,) = evaluate(ahtenv.make_problem(PLATE, **NOISELESS | arguments), [spec], episode_count)
        lengths = np.repeat(list(result.lengths), list(result.lengths.values()))
        print(spec, f"{lengths.mean():.3f} ± {1.96 * lengths.std() / episode_count**0.5:.3f}", result.measures)


@numba.njit
def run_particle_filter(prevalence, pools, likelihoods, particle_count):
    """Return the (tests, people) marginals by sequential Monte Carlo: reweight, resample, then one Gibbs sweep."""
    statuses = np.random.random((particle_count, pools.shape[1])) < prevalence  # noqa: NPY002
    counts, marginals = np.zeros((particle_count, len(pools)), np.int64), np.zeros(pools.shape)
    for t in range(len(pools)):
        counts[:, t] = (statuses & pools[t]).sum(axis=1)
        weights = np.cumsum(likelihoods[t][np.minimum(counts[:, t], 1)])
        ancestors = np.searchsorted(weights, (np.arange(particle_count) + 0.5) / particle_count * weights[-1])
        statuses, counts = statuses[ancestors], counts[ancestors]
        for person in range(pools.shape[1]):
            tests = np.flatnonzero(pools[: t + 1, person])
            for k in range(particle_count):
                odds, old_status = prevalence / (1 - prevalence), int(statuses[k, person])
                for test in tests:
                    odds *= likelihoods[test, 1] / likelihoods[test, 0] if counts[k, test] == old_status else 1
                statuses[k, person] = np.random.random() < odds / (1 + odds)  # noqa: NPY002
                marginals[t, person] += odds / (1 + odds) / particle_count
                for test in tests:
                    counts[k, test] += statuses[k, person] - old_status
    return marginals


def collect_episodes(problem, count):
    """Return the pools, likelihoods, beliefs and truth of each of `count` episodes of `js`."""
    model, histories = problem.model, [[] for _ in range(count)]
    for step in run_rollouts(make_policy("js", problem), make_episode_keys(0, count, Purpose.EVALUATION)):
        members = model.members(step.before, problem.experiments(step.actions))
        for k in np.flatnonzero(~step.done):
            rates = model.positive_rates[step.actions[k]]
            likelihoods = rates if step.outcomes[k] else 1 - rates
            histories[step.rows[k]].append((members[k], likelihoods, step.after.belief[k], step.truth[k]))
    return [[np.array(column) for column in zip(*rows, strict=True)] for rows in histories]


def compare_with_exact():
    """Print the mean absolute error of the marginals from belief propagation and from sequential Monte Carlo."""
    for person_count in (4, 8, 12):
        patterns = (np.arange(2**person_count)[:, None] >> np.arange(person_count) & 1).astype(bool)
        errors = []
        for pools, likelihoods, beliefs, _ in collect_episodes(ahtenv.make_problem(PLATE, people=person_count), 300):
            factors = np.where(pools @ patterns.T, likelihoods[:, 1:], likelihoods[:, :1])
            weights = np.where(patterns, 0.05, 0.95).prod(axis=1) * factors.cumprod(axis=0)
            exact = weights @ patterns / weights.sum(axis=1, keepdims=True)
            sampled = run_particle_filter(0.05, pools, likelihoods, 1000)
            errors.append([np.abs(beliefs - exact).mean(), np.abs(sampled - exact).mean()])
        half_widths = 1.96 * np.std(errors, 0) / 300**0.5
        print(person_count, "people, mean error of BP and of SMC:", np.mean(errors, 0), "±", half_widths)


def measure_calibration_and_speed():
    """Print the calibration of belief propagation on the default plate, and the time per update of both filters."""
    problem = ahtenv.make_problem(PLATE)
    episodes = collect_episodes(problem, 1000)
    for low, high in ((0, 0.005), (0.005, 0.02), (0.08, 0.12), (0.4, 0.6), (0.85, 0.95)):
        bin_masks = [(low <= beliefs) & (beliefs < high) for _, _, beliefs, _ in episodes]
        sums = np.array([[b[c].sum(), t[c].sum(), c.sum()] for (*_, b, t), c in zip(episodes, bin_masks, strict=True)])
        predicted, observed = sums.sum(axis=0)[:2] / sums[:, 2].sum()
        half_width = 1.96 * np.std(sums[:, 1] - observed * sums[:, 2]) * len(sums) ** 0.5 / sums[:, 2].sum()
        print(f"predicted {predicted:.2%}: {observed:.2%} ± {half_width:.2%} are positive")

    start_time = time.process_time()
    step_count = sum(len(run_particle_filter(0.05, *episode[:2], 1000)) for episode in episodes[:10])
    print(f"SMC: {(time.process_time() - start_time) / step_count * 1e3:.2f} ms for an update")
    advisor, rng = ahtenv.Advisor(problem, make_policy("js", problem)), np.random.default_rng(0)
    start_time, step_count = time.process_time(), 60
    for _ in range(step_count):
        advisor.observe(advisor.recommend(), int(rng.random() < 0.3))
    print(f"BP: {(time.process_time() - start_time) / step_count * 1e3:.2f} ms for a recommendation and its update")


def replay_recordings(path):
    """Replay the CSV at `path` in plates of 96. Each assumes the prevalence estimated so far, initially 5%."""
    truth = pd.to_numeric(pd.read_csv(path)["expand_ct"], errors="coerce").notna().to_numpy()
    for name, noise in (("perfect", NOISELESS), ("noisy", {})):
        totals = []
        for seed in range(20 if name == "noisy" else 1):
            rng, test_count, decisions = np.random.default_rng(seed), 0, np.zeros(0, bool)
            for plate in np.split(truth, range(96, len(truth), 96)):
                prevalence = (decisions.sum() + 5) / (len(decisions) + 100)
                problem = ahtenv.make_problem(PLATE, people=len(plate), prevalence=prevalence, **noise)
                model, policy, state = problem.model, make_policy("js", problem), problem.start()
                while (action := policy.act(state))[0] < len(model.experiments):
                    outcome = model.sample(state, action, plate[None], rng.random((1, 1)))
                    state = problem.advance(state, action, outcome).state
                test_count += state.step[0]
                decisions = np.append(decisions, problem.objective.loss.decide(state))
            totals.append([test_count, (truth & ~decisions).sum(), (decisions & ~truth).sum()])
        print(name, "tests, misses, false alarms:", np.mean(totals, 0), "±", 2.09 * np.std(totals, 0) / 19**0.5)


if __name__ == "__main__":
    reproduce_published()
    compare_with_exact()
    measure_calibration_and_speed()
    for csv_path in sys.argv[1:]:
        replay_recordings(csv_path)
