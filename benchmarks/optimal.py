"""Print the bracket of `optimal` and its CPU time for each problem, as Markdown table rows."""

from time import process_time

import numpy as np
from scipy.special import ndtr

import ahtenv
from ahtenv_agents import make_policy

rng, bin_edges = np.random.default_rng(0), np.r_[-np.inf, np.linspace(-4.5, 5.5, 399), np.inf]
PROBLEMS = {
    "AHT-v0": ("AHT-v0", {}),
    "AHT-v0, horizon 10": ("AHT-v0", {"horizon": 10}),
    "AHTStopping-v0": ("AHTStopping-v0", {}),
    "Tracking-v0": ("Tracking-v0", {}),
    "WBAN-v0": ("WBAN-v0", {}),
    "Stopping, N(0, 1) against N(1, 1)": ("AHTStopping-v0", {"means": [[0, 1]]}),
    "The same, cut into 400 bins": ("AHTStopping-v0", {"likelihoods": np.diff(ndtr(bin_edges - [[[0], [1]]]))}),
    "Confidence, random, 4 hypotheses": ("AHT-v0", {"likelihoods": rng.dirichlet([1, 1], (5, 4))}),
    "Stopping, random, 4 hypotheses": ("AHTStopping-v0", {"likelihoods": rng.dirichlet([1, 1], (5, 4))}),
    "Stopping, random, 6 hypotheses": ("AHTStopping-v0", {"likelihoods": rng.dirichlet([1, 1], (10, 6))}),
    **{f"NoisySearch-v0, {bins} bins": ("NoisySearch-v0", {"bins": bins}) for bins in (4, 8, 16)},
    **{f"GroupTesting-v0, {people} people": ("GroupTesting-v0", {"people": people}) for people in (2, 3, 4, 5)},
}

for name, (env, arguments) in PROBLEMS.items():
    start_time, problem = process_time(), ahtenv.make_problem(env, **arguments)
    bracket, sign = make_policy("optimal", problem).bracket(), problem.objective.score_sign
    achieved = f"{sign * bracket.achieved:.5g} ± {bracket.achieved - bracket.achieved_ci95[0]:.1g}"
    bound = f"{sign * bracket.bound:.5g} | {bracket.method}{'' if bracket.valid else ', by quadrature'}"
    print(f"| {name} | {achieved} | {bound} | {bracket.width:.2%} | {process_time() - start_time:.0f} s |", flush=True)
