"""Fit a problem to a spreadsheet of recorded cases."""

import shutil
from argparse import ArgumentParser, Namespace
from itertools import count
from pathlib import Path
from shlex import quote

from ahtenv import InputError, load_problem
from ahtenv.io.problem_files import format_toml, is_toml
lazy from ahtenv.fitting.alternatives import Alternatives
lazy from ahtenv.fitting.dataset import read_dataset
lazy from ahtenv.fitting.problems import fit_problem
lazy from ahtenv.io.problem_schema import Layout
lazy from ahtenv.io.problem_sheets import read_costs, read_shared_costs

from ..files import to_json, write_atomically
from .common import add_list_argument, make_console
lazy from ..report.fitting import FitReport, get_report_files
lazy from . import fit_report


def add_arguments(parser: ArgumentParser) -> None:
    """Add the options of `ahtenv fit` to `parser`."""
    parser.add_argument("cases", metavar="CASES", type=Path, help="a CSV or xlsx file, with one case per row")
    parser.add_argument("--label", metavar="COLUMN", required=True, help="the column with the true class")
    description = "each test's name and cost, and optionally its group and group_cost; 1 by default"
    parser.add_argument("--costs", metavar="FILE", type=Path, help=description)
    parser.add_argument("--out", metavar="FILE", type=Path, default="problem.toml", help="problem.toml by default")
    description = "auto (the default) takes the one with the lower cross-validated total cost"
    parser.add_argument("--model", choices=("auto", "naive-bayes", "mixture"), default="auto", help=description)
    report = parser.add_mutually_exclusive_group()
    report.add_argument("--report", type=Path, metavar="FILE", help="the HTML page; NAME-report.html by default")
    report.add_argument("--no-report", action="store_true", help="skip the page")
    add_list_argument(parser, "--known", "COLUMN", "facts that are free and seen before any test, such as age")
    add_list_argument(parser, "--classes", "NAME=LABELS", "merge or rename labels, such as healthy=0 disease=1,2,3,4")
    add_list_argument(parser, "--ignore", "COLUMN", "columns that are not tests")
    add_list_argument(parser, "--categorical", "COLUMN", "tests whose values are categories, even if they are numbers")
    add_list_argument(parser, "--numeric", "COLUMN", "tests whose values are measurements, even if they are few")
    add_list_argument(parser, "--repeatable", "COLUMN", "tests that give new evidence each time; others are once-only")
    add_list_argument(parser, "--missing", "MARK", "further markers of a missing cell, besides an empty one, ? and NA")
    parser.add_argument("--time", metavar="COLUMN", help="the class changes over this column: fit its transitions")
    add_list_argument(parser, "--sequence", "COLUMN", "columns that identify a patient or machine")
    parser.add_argument("--bins", type=int, metavar="N", help="cut numbers at N quantiles, ignoring the labels")
    parser.add_argument("--smoothing", type=float, default=1.0, metavar="X", help="added to each count; 1 by default")
    parser.add_argument("--tempering", type=float, metavar="X", help="scales the evidence; cross-validated by default")
    parser.add_argument("--penalty", type=float, metavar="X", help="the cost of an error; suggested by default")
    parser.add_argument("--folds", type=int, default=10, metavar="N", help="of cross-validation; 10 by default")


def run_command(arguments: Namespace) -> None:
    """Fit `arguments.cases`, print the report and write `arguments.out`. Raises `InputError` for invalid input."""
    path, is_toml_output = arguments.out, is_toml(arguments.out)
    if path.exists() and not path.is_file():
        raise InputError(f"--out {path} is not a regular file. Choose another output path.")
    page = arguments.report or path.with_name(f"{path.stem}-report.html")
    if not arguments.no_report:
        if page.resolve() == path.resolve():
            raise InputError(f"--report and --out are both {path}. Choose another output path.")
        get_report_files(page).read_manifest()  # rejects a user's file before the work
    layout = Layout(
        label=arguments.label,
        classes=_parse_classes(arguments.classes),
        time=arguments.time,
        sequence=arguments.sequence,
        missing=arguments.missing,
    )
    dataset = read_dataset(
        arguments.cases, layout, arguments.ignore, arguments.categorical, arguments.numeric, arguments.bins
    )
    names = [test.name for test in dataset.tests]
    known = [names[dataset.find_test_index(name)] for name in arguments.known]
    costs, shared_costs, paid_names = None, {}, [name for name in names if name not in known]
    if arguments.costs and paid_names:
        prices = dict(zip(paid_names, read_costs(arguments.costs, paid_names), strict=True))
        costs, shared_costs = [prices.get(name, 0.0) for name in names], read_shared_costs(arguments.costs, paid_names)
    option_names = ("repeatable", "smoothing", "tempering", "penalty", "folds", "model")
    options = {name: getattr(arguments, name) for name in option_names}
    fit = fit_problem(dataset, costs, shared_costs=shared_costs, known=known, **options)
    results = {"js" if layout.time else "voi": fit.tradeoffs} | Alternatives(dataset, fit).validate_methods()
    report, summary = FitReport(dataset.classes, results, fit.penalty), fit_report.format_model(dataset, fit)
    console = make_console()
    fit_report.print_dataset(console, dataset, fit)
    fit_report.print_shared_costs(console, shared_costs)
    console.print(*summary, sep="\n")
    fit_report.print_tradeoffs(console, dataset, fit, report)
    fit_report.print_comparison(console, report)
    command = fit_report.format_replay_command(fit, report.policy_name, path)
    console.print(f"To run {report.policy_name} on other rows: {command}", soft_wrap=True)

    text = format_toml(fit.content) if is_toml_output else to_json(fit.content) + "\n"
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")
        load_problem(temporary_path)
        if path.exists() and path.read_bytes() != temporary_path.read_bytes():  # it may hold the user's edits
            console.print(f"The earlier {path} is now {_create_backup(path)}.", soft_wrap=True)
    if not arguments.no_report:
        report.write_page(page, arguments.cases.name, summary)
        console.print(f"Wrote the report {page}.", soft_wrap=True)
    console.print(f"Wrote {path}. Next: ahtenv train --problem {quote(str(path))}", soft_wrap=True)


def _parse_classes(pairs: list[str]) -> dict[str, list[str]]:
    classes: dict[str, list[str]] = {}
    for pair in pairs:
        name, _, labels = (part.strip() for part in pair.partition("="))
        if not (name and labels):
            raise InputError(f"--classes takes NAME=LABEL,LABEL,…, such as disease=1,2,3,4, not {pair!r}.")
        classes.setdefault(name, []).extend(label.strip() for label in labels.split(","))
    return classes


def _create_backup(path: Path) -> Path:
    """Copy `path`, with its permissions, to the first unused PATH.N.bak."""
    backups = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
    backup = next(candidate for candidate in backups if not candidate.exists(follow_symlinks=False))
    with write_atomically(backup) as temporary_path:
        shutil.copy2(path, temporary_path)
    return backup
