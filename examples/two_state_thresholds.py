"""For two states, the optimal policy is a set of thresholds on the predicted belief.

    python examples/two_state_thresholds.py [thresholds.svg]

Two sensors each detect one state well. A third is a noisier copy of the first at the same cost, so it is
Blackwell-dominated, and the optimal policy never reads it.
"""

import sys

import matplotlib
import numpy as np
from matplotlib.figure import Figure

import ahtenv
from ahtenv.information import blackwell_dominates
from ahtenv_agents import make_policy

SELF_TRANSITION = 0.97
stillness = np.array([[0.70, 0.30], [0.02, 0.98]])  # P(outcome | rest), P(outcome | move)
motion = np.array([[0.98, 0.02], [0.35, 0.65]])
noisier = stillness @ [[0.9, 0.1], [0.1, 0.9]]
print("The noisier sensor is dominated:", blackwell_dominates(stillness, noisier))

problem = ahtenv.make_problem(
    "Tracking-v0",
    likelihoods=[stillness, motion, noisier],
    hypotheses=["rest", "move"],
    experiments=["stillness", "motion", "noisier"],
    transition=SELF_TRANSITION,
    distortion="mse",
    energy_weight=0.12,
)
beliefs = np.linspace([1 - 1e-9, 1e-9], [1e-9, 1 - 1e-9], 1001)
state, optimal = problem.state(np.log(beliefs)), make_policy("optimal", problem)
forecast = problem.model.forecast(state)
predicted = forecast.belief[:, 1]

figure = Figure(figsize=(6.5, 4), layout="constrained")
cost_axes, action_axes = figure.subplots(2, sharex=True, height_ratios=(4, 1))
for action, name in enumerate(problem.actions):
    probabilities, (after, rewards, _) = problem.branch(forecast, np.full((len(state), 1), action))
    returns = (rewards + optimal.values(after)).reshape(len(state), -1)
    cost_axes.plot(predicted, -(probabilities[:, 0] * returns).sum(axis=1), f"C{action}", label=name)

for row, name in enumerate(["optimal", "myopic"]):
    actions = make_policy(name, problem).act(state)
    starts = np.flatnonzero(np.diff(actions, prepend=-1))
    widths = np.diff(predicted[starts], append=predicted[-1])
    action_axes.barh(row, widths, left=predicted[starts], color=[f"C{action}" for action in actions[starts]])
    print(name, ", ".join(f"{problem.actions[actions[start]]} from {predicted[start]:.3f}" for start in starts))

cost_axes.set(ylabel="cost to go after each action", title="The lowest curve is the optimal action")
cost_axes.legend(frameon=False)
action_axes.set(xlabel="predicted probability of moving", yticks=[0, 1], yticklabels=["optimal", "myopic"])
action_axes.invert_yaxis()
with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "ahtenv"}):
    figure.savefig(sys.argv[1] if sys.argv[1:] else "thresholds.svg", metadata={"Date": None})
