"""The exponential and the logarithm for kernels. They are branch-free, since a library call prevents vectorisation."""

from math import factorial

import numpy as np

from .arrays import compile_kernel

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # the first has trailing zero bits
_ROUNDING_OFFSET = 1.5 * 2.0**52 + 1023  # adding this rounds to an integer, and leaves it biased in the low bits
_EXP_TERMS = tuple((1 / factorial(k + 1), 1 / factorial(k)) for k in range(12, -1, -2))
_ATANH_TERMS = tuple((2 / (k + 2), 2 / k) for k in range(17, 0, -4))
_ROOT_HALF, _ONE, _TWO_TO_52 = np.array([0.5**0.5, 1.0, 2.0**52]).view(np.uint64)


@compile_kernel
def exp(x: float) -> float:
    """Return eˣ = 2ᵏ eʳ for `x` < 709, to within about 2 ulp, or 0 where it would be subnormal."""
    clamped = max(x, -708.0)
    rounded = clamped * 1.4426950408889634 + _ROUNDING_OFFSET
    k = rounded - _ROUNDING_OFFSET
    series = _evaluate_polynomial(clamped - k * _LN2_HIGH - k * _LN2_LOW, _EXP_TERMS)
    power = np.uint64(np.float64(rounded).view(np.uint64) << np.uint64(52)).view(np.float64)
    return series * power if x > -708.0 else 0.0


@compile_kernel
def log(x: float) -> float:
    """Return log x = k log 2 + 2 atanh((f − 1) / (f + 1)), where `x` = 2ᵏ f is positive and not subnormal."""
    bits = np.float64(x).view(np.uint64)
    biased = (bits + (_ONE - _ROOT_HALF)) >> np.uint64(52)
    k = np.uint64(biased | _TWO_TO_52).view(np.float64) - (2.0**52 + 1023)
    f = np.uint64(bits + _ONE - (biased << np.uint64(52))).view(np.float64)
    s = (f - 1) / (f + 1)
    return k * _LN2_HIGH + (s * _evaluate_polynomial(s * s, _ATANH_TERMS) + k * _LN2_LOW)


@compile_kernel
def log1p(x: float) -> float:
    """Return log(1 + `x`), accurate for `x` near 0."""
    rounded_sum = 1 + x
    return log(rounded_sum) + (x - (rounded_sum - 1)) / rounded_sum


@compile_kernel
def _evaluate_polynomial(x: float, terms: tuple[tuple[float, float], ...]) -> float:
    """`terms` are (odd, even) coefficients, highest degree first. Two chains halve the latency of Horner's rule."""
    (odd, even), square = terms[0], x * x
    for next_odd, next_even in terms[1:]:
        odd, even = odd * square + next_odd, even * square + next_even
    return odd * x + even
