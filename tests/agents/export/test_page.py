"""The exported page in chromium, against the advisor on random histories."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

import ahtenv
from ahtenv import Advisor, InputError
from ahtenv.models.contexts import Context
from ahtenv_agents import make_policy
from ahtenv_agents.export.page import check_page_support, render_page
from ahtenv_agents.runs.lookahead import Lookahead, LookaheadPolicy
from ahtenv_agents.runs.perceptron import Perceptron, silu

DRIVER = Path(__file__).with_name("drive_page.js").read_text(encoding="utf-8")
STEP_COUNT = 30
RNG = np.random.default_rng(0)
TABLE = {"likelihoods": RNG.dirichlet([0.6] * 3, (5, 4)), "costs": [1, 2, 0.5, 3, 1.5], "prior": [0.4, 0.3, 0.2, 0.1]}
GAUSSIAN = {"means": RNG.normal(size=(3, 3)), "sds": RNG.uniform(0.5, 1.5, (3, 3)), "costs": [1, 2, 0.5]}
LOSS = {"loss": [[0, 90, 20], [0, 70, 21], [200, 0, 22], [150, 0, 23]], "decisions": ["wait", "repair", "refer"]}
SETUPS = {"switching_costs": 1.5, "shared_costs": {"blood": {"cost": 4, "experiments": [0, 2]}}}
NOISELESS = {"likelihoods": np.eye(3)[[[0, 1, 1, 2], [0, 0, 1, 1], [2, 0, 1, 0]]], "prior": [0.45, 0.3, 0.18, 0.07]}
MIXTURE = {
    "likelihoods": RNG.dirichlet([0.4] * 3, (6, 7)),
    "components": [[0.5, 0.3, 0.2], [0.6, 0.4], [1], [1]],
    "costs": [1, 2, 0.5, 3, 1.5, 4],
}
CASES = {
    "voi": ("AHTStopping-v0", TABLE | SETUPS | {"once": [0, 1], "known": [4, 3], "penalty": 60}, "voi:price=1.5"),
    "known-js": ("AHTStopping-v0", TABLE | {"known": [2, 0], "penalty": 1}, "js"),
    "mixture-voi": ("AHTStopping-v0", MIXTURE | {"once": True, "known": [1], "penalty": 40}, "voi"),
    "mixture-js": ("AHTStopping-v0", MIXTURE | LOSS | {"once": True}, "js"),
    "mixture-max-error": ("AHTStopping-v0", MIXTURE | LOSS | {"once": True, "max_error": 0.05}, "voi"),
    "mixture-tracking": ("Tracking-v0", MIXTURE | {"persistence": 0.5, "energy_weight": 0.03}, "myopic"),
    "dqn-mixture": ("AHTStopping-v0", MIXTURE | {"once": True, "known": [1]}, "untrained"),
    "dqn-mixture-tracking": ("Tracking-v0", MIXTURE, "untrained"),
    "cuts": ("AHTStopping-v0", TABLE | {"cuts": [[-1, 2.5], [10], [], [], []], "once": [1, 2]}, "js:threshold=0.97"),
    "free-test": ("AHTStopping-v0", TABLE | {"costs": [0, 2, 1, 3, 1], "once": True}, "ejs"),
    "noiseless": ("AHTStopping-v0", NOISELESS | {"costs": [1, 1.3, 2.1], "once": True}, "js"),
    "decisions": ("AHTStopping-v0", TABLE | LOSS | {"max_steps": 4}, "decision-js"),
    "setups": ("AHTStopping-v0", TABLE | SETUPS | {"once": [0]}, "js:switch_weight=0.3"),
    "max-error": ("AHTStopping-v0", TABLE | {"max_error": 0.05, "once": True}, "js"),
    "gaussian": ("AHTStopping-v0", GAUSSIAN | {"penalty": 60}, "js"),
    "confidence": ("AHT-v0", {"horizon": 6}, "ejs"),
    "tracking": ("Tracking-v0", {"switching_costs": 0.5}, "myopic"),
    "tracking-mse": ("Tracking-v0", GAUSSIAN | {"distortion": "mse"}, "myopic"),
    "tracking-matrix": ("Tracking-v0", TABLE | {"distortion": LOSS["loss"], "energy_weight": 2}, "myopic"),
    "dqn-decisions": ("AHTStopping-v0", TABLE | LOSS | SETUPS | {"once": [0, 3], "max_steps": 5}, "untrained"),
    "dqn-max-error": ("AHTStopping-v0", TABLE | {"max_error": 0.02, "once": True}, "untrained"),
    "dqn-gaussian": ("AHTStopping-v0", GAUSSIAN, "untrained"),
    "dqn-discounted": ("Tracking-v0", {"criterion": "discounted", "discount": 0.9, "horizon": 7}, "untrained"),
} | {f"dqn-{env}": (env, {}, "pretrained") for env in ("AHT-v0", "AHTStopping-v0", "AHTSwitching-v0", "Tracking-v0")}


def make_untrained_policy(problem):
    """Return a `dqn` policy with random weights, whose advice depends on every feature."""
    rng, weights = np.random.default_rng(1), {}
    for index, (columns, rows) in enumerate(pairwise([problem.get_features(problem.start()).shape[1], 8, 8, 1])):
        weights[f"{2 * index}.weight"] = rng.normal(0, 2 / np.sqrt(columns), (rows, columns)).astype(np.float32)
        weights[f"{2 * index}.bias"] = rng.normal(size=rows).astype(np.float32)
    return LookaheadPolicy(Lookahead(problem, 0.97, centre=-10, scale=3), Perceptron(weights, silu))


class RandomUser:
    """Takes random steps on an advisor, and records each with the view that the page must show after it."""

    def __init__(self, policy, seed=0):
        self.problem, self.advisor, self.rng = (
            policy.problem,
            Advisor(policy.problem, policy),
            np.random.default_rng(seed),
        )
        self.experiment_count = len(self.problem.model.experiments)
        self.stack = [(frozenset(), False)]  # the skipped experiments, and whether the advisor took the step
        self.steps, self.views = [], [self.get_view()]
        for _ in range(STEP_COUNT):
            self.steps.append(self.take_step())
            self.views.append(self.get_view())

    def get_state(self):
        """Return the advisor's state, in which a skipped once-only experiment is used."""
        is_skipped = np.isin(self.problem.context.once, list(self.stack[-1][0]))
        return replace(self.advisor.state, used=self.advisor.state.used | is_skipped)

    def is_done(self):
        return self.advisor.done or self.problem.objective.is_terminal(self.get_state())[0]

    def list_best_actions(self):
        """Return the advisor's recommendation, and any action whose Q-value is equal to within float32 rounding."""
        advisor, state, skipped = self.advisor, self.get_state(), list(self.stack[-1][0])
        restrict_mask = Context.restrict_mask

        def exclude_skipped(context, state, mask):
            restrict_mask(context, state, mask)
            mask[:, skipped] = False

        with patch.object(Context, "restrict_mask", exclude_skipped):
            if self.is_done() or not self.problem.get_action_mask(state)[0, : self.experiment_count].any():
                return [self.experiment_count]
            action = advisor.policy.act(state)[0] if skipped else advisor.recommend()
            if not isinstance(advisor.policy, LookaheadPolicy):
                return [int(action)]
            q_values = advisor.policy.q_values(state)[0]
        return np.flatnonzero(np.isclose(q_values, q_values[action], rtol=1e-6, atol=0)).tolist()

    def get_prompt(self, action):
        if action == self.experiment_count:
            return None
        return (
            "Measure nothing at this step" if self.problem.codec.is_deferred(action) else self.problem.actions[action]
        )

    def get_view(self):
        marginals, verdict = self.problem.model.marginals(self.advisor.state)[0], self.advisor.verdict()
        return {
            "experiments": [self.get_prompt(action) for action in self.list_best_actions()],
            "belief": dict(zip(self.problem.codec.marginal_names, marginals.tolist(), strict=True)),
            "verdict": verdict,
            "cost": self.advisor.cost,
        }

    def take_step(self):
        advisor, rng, codec, (skipped, _) = self.advisor, self.rng, self.problem.codec, self.stack[-1]
        available = [index for index in range(self.experiment_count) if not advisor.is_used(index)]
        action, *ties = self.list_best_actions()
        if len(self.stack) > 1 and (self.is_done() or not available or rng.random() < 0.15 + 0.04 * len(self.stack)):
            if self.stack.pop()[1]:
                advisor.undo()
            return {"button": "undo"}
        if action < self.experiment_count and not ties and rng.random() < 0.04:
            advisor.stop()
            self.stack.append((skipped, True))
            return {"button": "stop"}
        if action == self.experiment_count or rng.random() < 0.5:
            action = int(rng.choice(available))
        step, kind = {"experiment": {"index": action, "name": self.get_prompt(action)}}, rng.random()
        if codec.is_deferred(action):
            step, report = step | {"outcome": 0}, None
        elif kind < 0.15:
            self.stack.append((skipped | {action}, False))
            return step | {"button": "skip"}
        elif kind < 0.25:
            step, report = step | {"button": "missing"}, None
        elif not self.problem.model.is_discrete or (codec.cuts and codec.cuts[action] and kind < 0.7):
            step["text"] = report = f"{rng.normal(0, 2):.3f}"
        else:
            step["outcome"] = report = int(rng.integers(len(codec.get_outcome_names(action))))
        try:
            advisor.observe_strictly(action, report)
        except ahtenv.ImpossibleOutcomeError:
            return step | {"is_refused": True}
        self.stack.append((skipped - {action}, True))
        return step


def check_views(user, views):
    for index, (step, expected, view) in enumerate(zip([{}, *user.steps], user.views, views, strict=True)):
        context, verdict = (index, user.steps[max(index - 8, 0) : index], view), expected["verdict"]
        assert ("impossible" in (view["message"] or "")) == step.get("is_refused", False), context
        assert step.get("is_refused") or view["experiment"] in expected["experiments"], context
        assert dict(view["belief"]) == pytest.approx(expected["belief"], rel=1e-9, abs=1e-300), context
        assert view["decision"] == verdict.description, context
        assert float(view["risk"].split()[-1][:-1]) == pytest.approx(verdict.expected_loss, rel=1e-3), context
        if 0.001 < verdict.error_probability < 0.999:
            assert float(view["risk"].split()[2][:-2]) == pytest.approx(100 * verdict.error_probability, abs=0.051)
        assert view["cost"] == pytest.approx(expected["cost"], rel=1e-5), context
        assert not view["overflow"], context


def test_page_equals_advisor_on_random_histories(run_in_browser, hostile_problem, subtests):
    policies = {"hostile": make_policy("js", hostile_problem)}
    for name, (env, arguments, spec) in CASES.items():
        problem = ahtenv.make_problem(env, **arguments)
        check_page_support(problem)
        policies[name] = make_untrained_policy(problem) if spec == "untrained" else make_policy(spec, problem)
    users = [RandomUser(policy, seed) for seed, policy in enumerate(policies.values())]
    pages = [render_page(policy, "</title><h1>", "</footer>") for policy in policies.values()]
    results = run_in_browser(DRIVER, pages, [user.steps for user in users])
    for name, user, views in zip(policies, users, results, strict=True):
        with subtests.test(name):
            check_views(user, views)


def test_page_reads_numbers_as_advisor_and_starts_new_cases(run_in_browser):
    texts = ["0.5", " 0,5 ", "<0.5", "≤ 0.5", ">0.5", ">=0.5", "1,234", "1.234,5", "1 000", "−3", "> -3", "<0", "1e2"]
    texts += ["50%", "51 %", "$7", "７", ".6", "", "abc", "1.2.3", "1e999", "0x10", "Infinity", "<", "0.2", "20"]
    arguments = {"likelihoods": RNG.dirichlet([3] * 5, (2, 2)), "cuts": [[-3, 0, 0.5, 1000], [0.1, 0.2, 0.5, 0.9]]}
    outcomes = [list("abcde"), ["up to 10%", "over 10% to 20%", "over 20% to 50%", "over 50% to 90%", "over 90%"]]
    problem = ahtenv.make_problem("AHTStopping-v0", outcomes=outcomes, **arguments)
    reports = [(index, text) for index in range(2) for text in texts]
    steps = [{"experiment": {"index": index, "name": problem.actions[index]}, "text": text} for index, text in reports]
    page = render_page(make_policy("js", problem), "numbers", "js")
    (views,) = run_in_browser(DRIVER, [page], [[*steps, {"button": "restart"}, {"button": "undo"}]])
    for (index, text), (before, after) in zip(reports, pairwise(views), strict=False):
        try:
            name = outcomes[index][problem.codec.parse_outcome(index, text)]
        except InputError:
            assert after["message"] and after["history"] == before["history"], text
        else:
            assert after["history"] == [*before["history"], f"u{index + 1}: {text.strip()} → {name} (cost 1)"]
            assert after["focus"] == ("decision" if after["experiment"] is None else "experiment")
    assert views[-2] == views[0] and views[-1]["history"] == views[-3]["history"]
