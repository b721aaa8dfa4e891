"""Sensor networks use the baselines and the settings of tracking."""

from ..tracking.spec import SPEC

SPECS = {"WBAN-v0": SPEC, "WBANDaily-v0": SPEC}
