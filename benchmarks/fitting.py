"""Time `ahtenv fit` with its defaults on tables of up to 100,000 rows, whose columns share four hidden factors."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

SHAPES = ((1000, 20), (10_000, 20), (30_000, 20), (100_000, 20), (10_000, 100), (100_000, 100))
CLASS_COUNT = FACTOR_COUNT = 4
COMMAND = "import sys; from ahtenv_agents.cli import main; sys.exit(main())"


def write_cases(path, row_count, column_count):
    rng = np.random.default_rng(0)
    means, loadings = rng.normal(0, 0.5, (2, CLASS_COUNT, column_count))
    labels, factors = rng.integers(CLASS_COUNT, size=row_count), rng.normal(size=(row_count, FACTOR_COUNT))
    values = means[labels] + factors @ loadings + rng.normal(size=(row_count, column_count))
    header = ",".join(["label", *(f"x{column}" for column in range(column_count))])
    np.savetxt(path, np.column_stack([labels, values]), "%.4g", ",", header=header, comments="")


if __name__ == "__main__":
    for shape in SHAPES:
        with TemporaryDirectory() as directory:
            write_cases(Path(directory, "cases.csv"), *shape)
            cells = ["{:,} × {}".format(*shape)]
            for options in [], ["--model", "naive-bayes"]:
                command = [sys.executable, "-c", COMMAND, "fit", "cases.csv", "--label", "label", *options]
                process = subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL)
                _, status, usage = os.wait4(process.pid, 0)
                assert status == 0, command
                cells.append(f"{usage.ru_utime + usage.ru_stime:.0f} s, {usage.ru_maxrss * 1024 / 1e9:.1f} GB")
            print(f"| {' | '.join(cells)} |", flush=True)
