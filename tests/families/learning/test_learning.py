import numpy as np
import pytest

from ahtenv import InputError, information, make_problem
from ahtenv.core.streams import make_episode_keys
from ahtenv_agents import make_policy
from ahtenv_agents.estimation.estimator import sample_episodes

CHANNEL = [[0.8, 0.1, 0.05, 0.05], [0.2, 0.7, 0.05, 0.05], [0.0, 0.1, 0.6, 0.3]]
LABELS = [[0, 1, 2, 2], [1, 1, 0, 2], [2, 0, 0, 1]]


def make_learning(**arguments):
    return make_problem("ActiveLearning-v0", **arguments)


def get_labels(**arguments):
    return make_learning(**arguments).model.labelling.labels.tolist()


def test_function_classes_match_definitions():
    assert get_labels(functions=3) == [[0, 1, 1], [0, 0, 1], [0, 0, 0]]
    assert get_labels(functions=3, function_class="interval") == np.eye(3).tolist()
    assert len(set(map(tuple, get_labels(functions=4, function_class="rich", channel=CHANNEL)))) == 3**4 - 3
    assert get_labels(labels=[[-1, 1], [1, 1]]) == [[0, 1], [1, 1]]


def test_label_matrix_matches_dense_table():
    labelled = make_learning(labels=LABELS, channel=CHANNEL)
    table = make_problem("AHTStopping-v0", likelihoods=np.array(CHANNEL)[LABELS], max_steps=1000)
    keys = make_episode_keys(0, 200)
    for policy in ("js", "ejs", "klz", "ope"):
        actual, expected = (sample_episodes(make_policy(policy, problem), keys)[0] for problem in (labelled, table))
        np.testing.assert_allclose(actual.totals, expected.totals)


def test_rich_class_ejs_exceeds_capacity():
    problem = make_learning(functions=4, function_class="rich", channel=CHANNEL)
    scores = problem.model.ejs(problem.state(np.random.default_rng(0).normal(size=(200, 4))))
    assert scores.max(axis=1).min() >= information.capacity(CHANNEL)  # proposition 5


def test_indistinguishable_functions_warn():
    with pytest.warns(UserWarning, match="'b' and 'c'"):
        make_learning(labels=[[0, 1, 1]], hypotheses=["a", "b", "c"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"function_class": "treshold"}, "Did you mean 'threshold'"),
        ({"function_class": "rich", "functions": 40}, "from 2 to 16"),
        ({"labels": [[0, 1], [1]]}, "ragged"),
        ({"labels": [[0, 0.5]]}, "integer from 0"),
        ({"labels": [[0], [1]]}, "two functions"),
        ({"labels": LABELS, "functions": 4}, "not both"),
        ({"labels": LABELS, "channel": [[1, 0], [0, 1]]}, "a row for each label"),
        ({"channel": [[0.5, 0.4], [0, 1]]}, "sums to"),
        ({"channel": [[0.5, 0.5], [0.5, 0.5]]}, "uninformative"),
        ({"noise": 0.5}, "uninformative"),
        ({"noise": 0.1, "channel": CHANNEL}, "not both"),
    ],
)
def test_invalid_arguments_raise(arguments, message):
    with pytest.raises(InputError, match=message):
        make_learning(**arguments)
