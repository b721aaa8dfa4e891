import numpy as np
import pytest

from ahtenv.fitting.estimates import estimate_gaussians, estimate_transitions


def test_transitions_are_counted_within_sequences():
    labels, sequences = np.array([0, 0, 1, 0, 1, 1]), np.array([7, 7, 7, 8, 8, 8])
    expected = [[1 / 3, 2 / 3, 0], [0, 1, 0], [0, 0, 1]]
    np.testing.assert_allclose(estimate_transitions(labels, 3, sequences, smoothing=0), expected)
    np.testing.assert_allclose(estimate_transitions(labels, 3, smoothing=3)[1], [2 / 5, 2 / 5, 1 / 5])


def test_unsmoothed_gaussians_equal_sample_moments():
    rng = np.random.default_rng(0)
    values, labels = rng.normal(size=(60, 3)) @ rng.normal(size=(3, 3)) + 1e6, rng.integers(2, size=60)
    means, covariances = estimate_gaussians(values, labels, 2, smoothing=0)
    np.testing.assert_allclose(means[1], values[labels == 1].mean(axis=0))
    np.testing.assert_allclose(covariances[1], np.cov(values[labels == 1].T), rtol=1e-6)


def test_gaussians_handle_missing_values_and_degenerate_classes():
    values = np.array([[1, 5], [3, 5], [np.nan, 5], [8, 5]])
    means, covariances = estimate_gaussians(values, np.array([0, 0, 0, 1]), 3)
    np.testing.assert_allclose(means, [[2, 5], [8, 5], [4, 5]])
    np.testing.assert_allclose(covariances[:, 0, 0], 2)
    assert np.linalg.eigvalsh(covariances).min() > 0


@pytest.mark.parametrize("labelled_fraction", [0.8, 0.25])
def test_em_recovers_transitions_with_unlabelled_steps(labelled_fraction):
    rng, expected = np.random.default_rng(0), np.array([[0.8, 0.2, 0], [0, 0.7, 0.3], [0.1, 0, 0.9]])
    labels = [0]
    for uniform in rng.random(40_000):
        labels.append(expected[labels[-1]].cumsum().searchsorted(uniform))
    labels = np.where(rng.random(len(labels)) < labelled_fraction, labels, -1)
    np.testing.assert_allclose(estimate_transitions(labels, 3), expected, atol=0.015)
