import numpy as np
import pytest
from scipy.optimize import isotonic_regression

from ahtenv_agents.families.localization.unimodal import complete_rank_one, fit_unimodal


def test_unimodal_fit_matches_isotonic_regression():
    rng = np.random.default_rng(0)
    for size in [1, 2, 3, 9] * 20:
        values, weights = rng.standard_normal(size) + 0.5, rng.uniform(0.1, 2, size)
        errors = []
        for cut in range(size + 1):
            sides = [(slice(cut), True), (slice(cut, None), False)]
            fits = [
                isotonic_regression(values[side], weights=weights[side], increasing=is_increasing).x
                for side, is_increasing in sides
                if len(values[side])
            ]
            errors.append(weights @ (np.maximum(np.concatenate(fits), 0) - values) ** 2)
        fit, gains, modes = fit_unimodal(values, weights)
        assert weights @ values**2 - gains == pytest.approx(errors)
        assert weights @ (fit - values) ** 2 == pytest.approx(min(errors))
        assert fit[int(modes[gains.argmax()])] == fit.max()


def test_completion_recovers_rank_one_matrix():
    rows, columns = np.exp(-((np.arange(16) - np.array([[4], [11]])) ** 2) / 12)
    counts = 50.0 * (np.indices((16, 16)).sum(axis=0) % 2 == 0)
    fit = complete_rank_one(counts[None], (counts > 0) * np.outer(rows, columns)[None])
    assert fit.profiles[0] == pytest.approx(np.array([rows, columns]), abs=0.05)
    assert fit.peaks[0] == pytest.approx([4, 11], abs=0.1)
