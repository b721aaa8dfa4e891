"""The number of episodes that a comparison needs to reach a target precision."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple, Self

from ahtenv import InputError
from ahtenv.core.validation import check_positive

from ..estimation.intervals import MeanEstimate

MAX_EPISODES = 10_000_000
INITIAL_EPISODES = 512
SAFETY_FACTOR = 1.15  # on the estimated episode count, so that another round is rarely needed
MAX_GROWTH_FACTOR = 16  # per round, because a small sample estimates the variance poorly


class Precision(NamedTuple):
    """The target half-width of a 95% interval."""

    half_width: float
    is_relative: bool  # whether `half_width` is a fraction of the best baseline's return

    @classmethod
    def from_argument(cls, value: float | str) -> Self:
        """Parse `value`, a positive number or a string such as "0.5%". Raises `InputError` for anything else."""
        if not isinstance(value, str):
            return cls(check_positive("precision", value), False)
        is_relative = value.strip().endswith("%")
        try:
            number = float(value.strip().removesuffix("%"))
        except ValueError:
            raise InputError(f"precision must be a number, such as 0.001 or 0.5%, not {value!r}.") from None
        return cls(check_positive("precision", number) / (100 if is_relative else 1), is_relative)

    def get_episode_count(self, estimates: Sequence[MeanEstimate], baseline_return: float) -> int:
        """Return the next episode count, or that of `estimates` if they suffice. Raises `InputError` if too large."""
        count, half_width = estimates[0].episode_count, max(estimate.half_width for estimate in estimates)
        target = self.half_width * (abs(baseline_return) if self.is_relative else 1)
        if half_width <= target:
            return count
        required_count = max(count, *(estimate.get_required_episodes(target) for estimate in estimates))
        if required_count > MAX_EPISODES:
            raise InputError(
                f"An interval of ±{target:.3g} would take more than {MAX_EPISODES:,} episodes: "
                f"{count:,} gave ±{half_width:.3g}. Set precision to a larger value."
            )
        return ceil(min(SAFETY_FACTOR * required_count, MAX_GROWTH_FACTOR * count, MAX_EPISODES))
