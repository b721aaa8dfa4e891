"""The text by which an outcome is shown to a person."""

from ahtenv.core.cells import format_ranges
from ahtenv.models.codecs import TextCodec


def get_range(codec: TextCodec, experiment: int, outcome: int) -> tuple[float | None, float | None]:
    """Return the bounds (over, up to] of the measured values of `outcome`, with None for a bound that it lacks."""
    bounds = dict(enumerate(codec.cuts[experiment] if codec.cuts else ()))
    return bounds.get(outcome - 1), bounds.get(outcome)


def format_range(name: str, over: float | None, up_to: float | None) -> str:
    """Return the range of measured values (`over`, `up_to`], as a percentage if the outcome's `name` is one."""
    cuts = [cut for cut in (over, up_to) if cut is not None]
    return format_ranges(cuts, is_percent=name.endswith("%"))[over is not None]


def format_outcome_label(name: str, over: float | None, up_to: float | None) -> str:
    """Return the outcome's `name`, followed by its range (`over`, `up_to`] if it has one that `name` is not."""
    text = name if over is up_to is None else format_range(name, over, up_to)
    return name if text == name else f"{name} ({text})"
