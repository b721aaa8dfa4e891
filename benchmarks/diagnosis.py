"""The whole pipeline on held-out rows, beside a cost-pruned tree and logistic regression on a fixed subset.

    python benchmarks/diagnosis.py CASES.csv … [--label COLUMN] [--costs FILE] [--penalty X] [--test FILE] [--dqn]

`fit` runs with its defaults on each of five training folds, and never sees the rows that score it. With --test, it runs
once on all of CASES.csv. The label is the last column by default.
"""

import warnings
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import ahtenv
from ahtenv.fitting.alternatives import Alternatives
from ahtenv.fitting.cases import read_cases
from ahtenv.fitting.dataset import read_dataset
from ahtenv.fitting.folds import assign_folds
from ahtenv.fitting.problems import fit_problem
from ahtenv.io.problem_files import format_toml
from ahtenv.io.problem_schema import Layout
from ahtenv.io.problem_sheets import read_costs
from ahtenv_agents import make_policy, train
from ahtenv_agents.estimation.cases import estimate_on_cases
from ahtenv_agents.estimation.intervals import compute_mean_interval, compute_rate_interval

FOLD_COUNT = 5


def fit_file(path, layout, arguments, **options):
    dataset = read_dataset(path, layout)
    costs = arguments.costs and read_costs(arguments.costs, [test.name for test in dataset.tests])
    return dataset, fit_problem(dataset, costs, penalty=arguments.penalty, **options)


def run_fold(table, is_held_out, layout, arguments):
    """Return the model's name, and each policy's (n, 3) errors, claimed errors and costs on the held-out rows."""
    with TemporaryDirectory() as temporary:
        training_path, test_path, problem_path = (Path(temporary, name) for name in ("a.csv", "b.csv", "c.toml"))
        table[~is_held_out].to_csv(training_path, index=False)
        table[is_held_out].to_csv(test_path, index=False)
        _, fit = fit_file(training_path, layout, arguments, model=arguments.model)
        problem_path.write_text(format_toml(fit.content), encoding="utf-8")
        problem = ahtenv.load_problem(problem_path)
        specs = {"voi": "voi"} | (
            {"dqn": train(problem, out=Path(temporary, "run")).directory} if arguments.dqn else {}
        )
        cases, results = read_cases(test_path, problem, layout), {}
        for name, spec in specs.items():
            estimate = estimate_on_cases(make_policy(spec, problem), cases)
            results[name] = np.column_stack([estimate.errors, estimate.claimed_errors, estimate.totals[:, 2]])
        return fit.model, results


def compare_methods(path, arguments):
    """Print a Markdown row for each policy on the table at `path`."""
    parts = [pd.read_csv(each, dtype=str, keep_default_na=False) for each in filter(None, (path, arguments.test))]
    table, penalty = pd.concat(parts, ignore_index=True), arguments.penalty
    layout = Layout(label=arguments.label or table.columns[-1])
    with TemporaryDirectory() as temporary:
        table.to_csv(all_path := Path(temporary, "all.csv"), index=False)
        dataset, fit = fit_file(all_path, layout, arguments, model="naive-bayes", folds=2)
    folds = assign_folds(dataset.cases, FOLD_COUNT, seed=1)
    if arguments.test:  # the last fold is the test file, and the others choose the alternatives' settings
        folds[len(parts[0]) :] = FOLD_COUNT
    held_out = [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
    scored_folds = [FOLD_COUNT] if arguments.test else range(FOLD_COUNT)
    models, results = zip(*(run_fold(table, folds == fold, layout, arguments) for fold in scored_folds), strict=True)
    row_count = sum(len(held_out[fold]) for fold in scored_folds)
    others = Alternatives(dataset, fit._replace(fold_indices=folds, held_out_rows=held_out)).validate_methods()
    others = [by_penalty[penalty][-row_count:] for by_penalty in others.values()]
    best_totals = min((each.get_total_costs(penalty) for each in others), key=np.mean)
    for name in results[0]:
        errors, claimed_errors, costs = np.vstack([each[name] for each in results]).T
        differences, (low, high) = costs + penalty * errors - best_totals, compute_rate_interval(errors)
        cells = [
            f"{path.stem}, {name}",
            f"{models.count('mixture')}/{len(models)}",
            f"{1 - errors.mean():.1%} for {costs.mean():.3g}",
            f"{claimed_errors.mean():.2%}",
            f"{errors.mean():.2%} ({100 * low:.2f} to {100 * high:.2f})",
            f"{np.mean(costs + penalty * errors):.1f}",
            *(f"{each.get_total_costs(penalty).mean():.1f}" for each in others),
            f"{differences.mean():+.1f} ± {np.ptp(compute_mean_interval(differences)) / 2:.1f}",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, nargs="+")
    for option in ("--label", "--costs", "--test"):
        parser.add_argument(option)
    parser.add_argument("--penalty", type=float, default=100.0)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--dqn", action="store_true", help="also train dqn in each fold")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for cases_path in options.cases:
        compare_methods(cases_path, options)
