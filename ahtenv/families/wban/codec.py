"""Text for the readings of a sensor network."""

import re
from typing import Any

import numpy as np

from ...core.errors import InputError
from ...models.codecs import TextCodec
from ...models.sensors import SensorNetwork


class SensorCodec(TextCodec[SensorNetwork]):
    """An outcome is a list of readings, ordered by sensor, then sample, then feature."""

    def format_outcome(self, experiment: int, outcome: Any) -> str:
        return " ".join(f"{reading:.3g}" for reading in outcome[: self.model.reading_counts[experiment]]) or "nothing"

    def parse_outcome(self, experiment: int, report: Any) -> Any:
        """`report` is a list of readings, with or without zero padding, or text with spaces or commas between them."""
        count, outcome = self.model.reading_counts[experiment], np.zeros(self.model.noise)
        if not count:
            return outcome
        try:
            readings = np.array(
                re.findall(r"[^\s,;\[\]]+", report) if isinstance(report, str) else report, float, ndmin=1
            )
        except TypeError, ValueError:
            readings = np.empty(0)
        if readings.shape not in ((count,), outcome.shape) or readings[count:].any():
            name = self.model.experiments[experiment]
            raise InputError(f"The outcome of {name!r} must be {count} number(s), ordered by sensor, not {report!r}.")
        outcome[:count] = readings[:count]
        return self.model.check_outcomes([outcome])[0]
