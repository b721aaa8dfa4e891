"""The figures on pooled testing in rounds. An optional argument is a directory with hivsurv.csv and kemri_pools.csv."""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

import ahtenv
from ahtenv.core.streams import Purpose, make_episode_keys
from ahtenv.families.pooling.record import unpack_masks
from ahtenv.families.pooling.sampling import sample_posterior
from ahtenv.families.pooling.updater import infer_state
from ahtenv_agents import evaluate, make_policy
from ahtenv_agents.estimation.rollouts import run_rollouts
from ahtenv_agents.evaluation.comparison import measure_policy
from ahtenv_agents.registry import list_default_baselines

DESIGN, PLATE_SIZE, REPLAY_COUNT = "bayesian-design", 96, 50
REGULAR = "regular-design"
NOISELESS = {"sensitivity": 1, "specificity": 1, "dilution": 0}


def make_plate(**arguments):
    return ahtenv.make_problem("GroupTestingPlate-v0", **{"max_rounds": 2} | arguments)


def format_interval(mean, interval):
    return f"{mean:.1f} ± {max(mean - interval[0], interval[1] - mean):.1f}"


def compare_with_schemes(episode_count, **arguments):
    """Print the cost of the design and of the best classical scheme on the same episodes, and their difference."""
    problem = make_plate(**arguments)
    design, *schemes = evaluate(
        problem, [DESIGN, *set(list_default_baselines(problem)) - {DESIGN, REGULAR, "js"}], episode_count
    )
    best = max(schemes, key=lambda result: result.return_mean)
    costs = [format_interval(-each.return_mean, np.negative(each.return_ci95[::-1])) for each in (design, best)]
    lead = format_interval(design.return_mean - best.return_mean, design.margin_ci95)
    print(arguments, episode_count, costs[0], f"{design.steps_mean:.1f} tests", best.policy, costs[1], lead, sep=" | ")


def compare_with_regular_design():
    for prevalence in (0.005, 0.02, 0.05, 0.1):
        design, regular = evaluate(make_plate(prevalence=prevalence), [DESIGN, REGULAR], 2000)
        cost = format_interval(-regular.return_mean, np.negative(regular.return_ci95[::-1]))
        print(prevalence, cost, format_interval(design.return_mean - regular.return_mean, design.margin_ci95))


def measure_costs():
    for prevalence in (0.05, 0.02):
        compare_with_schemes(6000, prevalence=prevalence)
    for prevalence in (0.005, 0.02, 0.05, 0.1, 0.2):
        for factor in (0.5, 2) if prevalence in (0.02, 0.05) else (0.5, 1, 2):
            true_model = None if factor == 1 else {"prevalence": prevalence * factor}
            compare_with_schemes(1000 if prevalence < 0.02 else 400, prevalence=prevalence, true_model=true_model)
    for person_count, episode_count in ((8, 4000), (24, 2000), (384, 100)):
        compare_with_schemes(episode_count, people=person_count)
    for arguments in ({"max_rounds": 3}, {"max_pools_per_sample": 2}, {"max_pools_per_sample": 4}, NOISELESS):
        compare_with_schemes(500, **arguments)


def collect_sent_states(problem, episode_count):
    """Return the state after each round of each episode of the design, with the true statuses and the episode."""
    steps = run_rollouts(make_policy(DESIGN, problem), make_episode_keys(0, episode_count, Purpose.EVALUATION))
    return [
        (step.after[row : row + 1], step.truth[row], step.rows[row])
        for step in steps
        for row in np.flatnonzero(step.actions == problem.model.send_action)
    ]


def enumerate_marginals(model, state):
    """Return the exact marginals in the one-row `state`."""
    (odds,), (masks,), (log_ratios,) = model.get_evidence(state.record, state.step)
    patterns = (np.arange(2 ** len(odds))[:, None] >> np.arange(len(odds)) & 1).astype(np.float64)
    weights = np.exp(patterns @ np.log(odds) + (patterns @ unpack_masks(masks, len(odds)).T > 0) @ log_ratios)
    return weights @ patterns / weights.sum()


def print_errors(label, model, states):
    """Print the mean and the maximum, over `states`, of the largest error of a marginal, for both methods."""
    exact = np.array([enumerate_marginals(model, state) for state in states])
    for name, infer in (
        ("propagation", lambda state: state),
        ("sampling", lambda state: sample_posterior(model, state)),
    ):
        errors = np.abs([infer(state).belief[0] for state in states] - exact).max(axis=1)
        print(label, name, f"{errors.mean():.4f} ± {1.96 * errors.std() / len(errors) ** 0.5:.4f}, {errors.max():.3f}")


def measure_calibration():
    for person_count, prevalence in ((12, 0.05), (14, 0.15)):
        problem = make_plate(people=person_count, prevalence=prevalence)
        states = [state for state, _, _ in collect_sent_states(problem, 100)]
        print_errors(f"{person_count} people at {prevalence}", problem.model, states)

    problem, states, rng = make_plate(people=12, prevalence=0.08), [], np.random.default_rng(0)
    model, pending = problem.model, problem.start()
    for members in (np.arange(12) - np.arange(12)[:, None]) % 12 < 5:
        pending = model.replace_open_pools(pending, members[None])
        pending = problem.advance(pending, model.commit_actions[0, 5], np.full((1, 12), -1)).state
    for _ in range(100):
        send = np.array([model.send_action])
        outcomes = model.sample(pending, send, rng.random((1, 12)) < 0.08, rng.random((1, 12)))
        states.append(problem.advance(pending, send, outcomes).state)
    print_errors("12 pools of 5 neighbours", model, states)

    beliefs, statuses, episodes = zip(*collect_sent_states(make_plate(), 2000), strict=True)
    beliefs, statuses = np.array([state.belief[0] for state in beliefs]), np.array(statuses)
    for low, high in ((0, 0.005), (0.005, 0.02), (0.02, 0.2), (0.2, 0.8), (0.8, 0.99), (0.99, 1.01)):
        is_in_bin = (low <= beliefs) & (beliefs < high)
        given, positive, count = (np.bincount(episodes, (is_in_bin * x).sum(axis=1)) for x in (beliefs, statuses, 1))
        half_width = 1.96 * np.std(positive - count * positive.sum() / count.sum()) * len(count) ** 0.5 / count.sum()
        print(
            f"given {given.sum() / count.sum():.2%}: {positive.sum() / count.sum():.2%} ± {half_width:.2%} are positive"
        )


def measure_design_times():
    """Print the CPU time of the first round's design, and the longest of ten second rounds."""
    for person_count, prevalence in ((96, 0.005), (96, 0.05), (96, 0.2), (384, 0.005), (384, 0.05), (384, 0.2)):
        problem, times = make_plate(people=person_count, prevalence=prevalence), []
        for state in [problem.start(), *(state for state, _, _ in collect_sent_states(problem, 10)[:10])]:
            policy, start_time = make_policy(DESIGN, problem), time.process_time()
            policy.design_round(infer_state(problem.model, state.record, state.step))
            times.append(time.process_time() - start_time)
        print(person_count, prevalence, f"first {times[0]:.2f} s, second {max(times[1:]):.2f} s")


def replay_statuses(name, statuses, risks):
    """Print the tests, misses and false alarms on plates of the recorded `statuses`, with simulated results."""
    for noise, replay_count in ((NOISELESS, 2), ({}, REPLAY_COUNT)):
        for spec in ("dorfman", "informative-dorfman", DESIGN):
            totals = np.zeros((replay_count, 3))
            for start in range(0, len(statuses), PLATE_SIZE):
                truth, priors = statuses[start : start + PLATE_SIZE], risks[start : start + PLATE_SIZE]
                problem = make_plate(
                    people=len(truth), prevalence=priors, true_model={"prevalence": 1.0 * truth}, **noise
                )
                keys = make_episode_keys(start, replay_count, Purpose.EVALUATION)
                tests, _, positives, found, cleared = measure_policy(
                    spec, make_policy(spec, problem), keys
                ).estimate.accumulated.T
                totals += np.column_stack([tests, positives - found, len(truth) - positives - cleared])
            half_widths = 2.01 * totals.std(axis=0, ddof=1) / replay_count**0.5
            cells = (f"{mean:.1f} ± {width:.1f}" for mean, width in zip(totals.mean(axis=0), half_widths, strict=True))
            print(name, "noiseless" if noise else "noisy", spec, *cells, sep=" | ")


def replay_recordings(directory):
    table = pd.read_csv(directory / "hivsurv.csv")
    statuses, covariates = table["status"].to_numpy(bool), table[["age", "parity", "marital_status", "education"]]
    plates = np.arange(len(table)) // PLATE_SIZE  # each plate's risks are fitted on the other plates
    options = {"groups": plates, "cv": LeaveOneGroupOut(), "method": "predict_proba"}
    replay_statuses(
        "hivsurv", statuses, cross_val_predict(LogisticRegression(max_iter=1000), covariates, statuses, **options)[:, 1]
    )

    statuses = (
        pd.to_numeric(pd.read_csv(directory / "kemri_pools.csv")["expand_ct"], errors="coerce").notna().to_numpy()
    )
    earlier_counts = np.arange(len(statuses)) // PLATE_SIZE * PLATE_SIZE  # the prevalence on the earlier plates
    positive_counts = np.cumulative_sum(statuses, include_initial=True)[earlier_counts]
    replay_statuses("kemri", statuses, (positive_counts + 5) / (earlier_counts + 100))


if __name__ == "__main__":
    measure_design_times()
    for path in sys.argv[1:]:
        replay_recordings(Path(path))
    measure_calibration()
    measure_costs()
    compare_with_regular_design()
