import csv

import pytest

from ahtenv import load_problem
from ahtenv.fitting.dataset import read_dataset
from ahtenv.fitting.problems import fit_problem
from ahtenv.io.problem_files import format_toml
from ahtenv.io.problem_schema import Layout


@pytest.fixture
def write_cases(tmp_path):
    def write_columns(**columns):
        with (tmp_path / "cases.csv").open("w", newline="") as file:
            csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
        return tmp_path / "cases.csv"

    return write_columns


@pytest.fixture
def fit_cases():
    def fit_file(path, layout=None, **options):
        """Return the fit, and the problem loaded from the file that it gives."""
        fit = fit_problem(
            read_dataset(path, layout or Layout(label="y")), **{"folds": 3, "model": "naive-bayes"} | options
        )
        path.with_suffix(".toml").write_text(format_toml(fit.content))
        return fit, load_problem(path.with_suffix(".toml"))

    return fit_file
