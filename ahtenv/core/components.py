"""The names and the weights of the components of a mixture."""

from collections.abc import Sequence, Sized
from typing import Any

import numpy as np

from .arrays import Floats
from .errors import InputError
from .validation import check_distribution, check_names


def list_component_names(classes: Sequence[str], components: Sequence[Sized]) -> list[str]:
    """Return the names of the `components` of `classes`, class by class, as they appear in a problem file."""
    return [f"{name} #{index + 1}" for name, row in zip(classes, components, strict=True) for index in range(len(row))]


def check_components(components: Any, hypotheses: Any) -> tuple[tuple[str, ...], list[Floats]]:
    """Return the class names, and the weights of each class's components. Raises `InputError` for invalid input."""
    if not isinstance(components, list | tuple | np.ndarray) or len(components) < 2:
        raise InputError(f"components must have a list of weights for each hypothesis, not {components!r:.80}.")
    classes = check_names("hypotheses", hypotheses, [f"h{index}" for index in range(len(components))])
    rows = zip(classes, components, strict=True)
    return classes, [check_distribution(f"components.{name}", row, component=None) for name, row in rows]
