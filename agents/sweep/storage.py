"""The directory of a finished job."""

import json
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Self

import numpy as np

from ahtenv import InputError

from ..estimation.estimator import Estimate
from ..evaluation.comparison import Measurement
from ..files import TEMPORARY_PREFIX, to_json
from ..policy import Bound
from ..runs.directory import TensorFile
from ..schemas import JobMetadata
from .harness import Training

JOB_VERSION = 1
MEASUREMENTS_FILE = "measured.safetensors"
_ESTIMATE_ARRAYS = ("totals", "errors", "claimed_errors", "forced", "lengths")  # field names and stored keys
_CURVE_PREFIX = "curve/"
_OPTIONAL_FIELDS = ("is_nominal", "code_digest")  # of a job's record; version 0.1.0 stored neither


class JobResults(NamedTuple):
    """The contents of `MEASUREMENTS_FILE`."""

    measurements: list[Measurement]
    training: Training
    is_legacy: bool = False  # whether version 0.1.0 stored them, whose baselines and sb3-dqn were weaker

    def to_files(self, record: dict[str, Any]) -> dict[str, bytes]:
        """Return the file by its name, with the job's `record`."""
        seconds, env_steps, curves = self.training
        arrays, rows = {_CURVE_PREFIX + name: curve for name, curve in curves.items()}, []
        for index, (name, estimate, measures, is_baseline, is_planned, bound) in enumerate(self.measurements):
            for key in _ESTIMATE_ARRAYS:
                if (array := getattr(estimate, key)) is not None:
                    arrays[f"{index}/{key}"] = np.ascontiguousarray(array)
            strings = {key: repr(float(value)) for key, value in measures.items()}  # JSON has no infinity
            row = {"name": name, "slack": estimate.slack, "late_risk": estimate.late_risk, "measures": strings}
            rows.append(row | {"baseline": is_baseline, "planned": is_planned, "bound": bound})
        metadata = {"version": JOB_VERSION, "job": record, "seconds": seconds, "env_steps": env_steps}
        return {MEASUREMENTS_FILE: TensorFile(arrays, metadata | {"measurements": rows}).to_bytes()}

    @classmethod
    def from_directory(cls, directory: Path, record: dict[str, Any]) -> Self | None:
        """Return the results in a job's `directory`, or None if there are none or they are those of other code.

        Raises `InputError` if they are corrupt, or if the stored job differs from `record` in another way.
        """
        if not directory.exists() or not any(directory.iterdir()):
            return None
        try:
            arrays, metadata = TensorFile.read_file(directory / MEASUREMENTS_FILE, JobMetadata)
        except InputError as error:
            raise InputError(f"{error} Remove {directory} to run its job again, or choose another --out.") from None
        stored = {name: record[name] for name in _OPTIONAL_FIELDS} | metadata["job"]
        if stored["code_digest"] != record["code_digest"]:
            return None
        for name, value in json.loads(to_json(record)).items():
            if (other := stored.get(name)) != value:
                raise InputError(f"{directory} was done with {name} {other}, not {value}. Choose another --out.")
        measurements = []
        for index, row in enumerate(metadata["measurements"]):
            fields: dict[str, Any] = {key: arrays.get(f"{index}/{key}") for key in _ESTIMATE_ARRAYS}
            estimate = Estimate(**fields, slack=row["slack"], late_risk=row.get("late_risk", 0.0))
            flags, bound = (row["baseline"], row["planned"]), row["bound"] and Bound(*row["bound"])
            measurements.append(Measurement(row["name"], estimate, row["measures"], *flags, bound))
        curves = {key.removeprefix(_CURVE_PREFIX): arrays[key] for key in arrays if key.startswith(_CURVE_PREFIX)}
        return cls(
            measurements,
            Training(metadata["seconds"], metadata.get("env_steps"), curves),
            "code_digest" not in metadata["job"],
        )


def store_job(directory: Path, files: Mapping[str, bytes]) -> None:
    """Atomically create a job's `directory`, with `files` by relative path."""
    directory.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=TEMPORARY_PREFIX, dir=directory.parent) as temporary:
        staging = Path(temporary, directory.name)
        for name, content in files.items():
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).write_bytes(content)
        staging.rename(directory)
