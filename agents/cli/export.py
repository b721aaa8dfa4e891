"""Write a policy as a decision tree, a flowchart or an offline page."""

import warnings
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ahtenv import InputError
lazy from ahtenv.core.cells import clean_text
lazy from ahtenv.core.validation import check_integer
lazy from ahtenv.objectives.fixed_confidence import FixedConfidence
lazy from ahtenv.problem import Problem

from .common import add_problem_arguments, load_problem_argument
lazy from ..evaluation.run_selection import select_default_policy
lazy from ..export.flowchart import render_flowchart
lazy from ..export.page import check_page_support, render_page
lazy from ..export.rendering import check_signature
lazy from ..export.tree import check_tree_support
lazy from ..export.tree_export import export_tree
lazy from ..export.tree_schema import TreeFile
lazy from ..files import read_previous_output, write_text
lazy from ..registry import make_policy

DEFAULT_MAX_NODES = {".json": 1000, ".svg": 100}
HINT_FRACTION = 0.05  # of the policy's score: a larger pruning cost prints the ways to lower it


def add_arguments(parser: ArgumentParser) -> None:
    """Add the options of `ahtenv export` to `parser`."""
    add_problem_arguments(parser)
    description = "a name, name:key=value,… or a run directory; by default the policy of `ahtenv advise`"
    parser.add_argument("--policy", metavar="SPEC", help=description)
    description = "a decision tree (.json), a flowchart (.svg) or an offline page (.html)"
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help=description)
    defaults = " and ".join(f"{count:,} for {suffix}" for suffix, count in DEFAULT_MAX_NODES.items())
    description = f"the most tests and leaves in the tree; by default {defaults}"
    parser.add_argument("--max-nodes", type=int, metavar="N", help=description)
    description = "let a pruned tree leave out once-only tests that the policy runs, where that lowers its cost"
    parser.add_argument("--drop-tests", action="store_true", help=description)
    parser.add_argument("--title", metavar="TEXT", help="the heading; by default the problem's name")


def run_command(arguments: Namespace) -> None:
    """Export the policy in `arguments` to --out, and print what pruning costs."""
    path, suffix = arguments.out, arguments.out.suffix.lower()
    if suffix not in (*DEFAULT_MAX_NODES, ".html"):
        raise InputError(f"--out must end in .json (a tree), .svg (a flowchart) or .html (a page), not {path.name!r}.")
    if arguments.max_nodes is not None:
        check_integer("--max-nodes", arguments.max_nodes, 1)
    if suffix == ".html" and (arguments.max_nodes or arguments.drop_tests):
        raise InputError("--max-nodes and --drop-tests apply to .json and .svg. A page holds the whole policy.")
    read_previous_output(path, TreeFile.model_validate_json if suffix == ".json" else check_signature)
    problem = load_problem_argument(arguments)
    _check_support(problem, suffix)
    spec = arguments.policy or select_default_policy(problem)
    policy = make_policy(spec, problem)
    title = clean_text(arguments.title or arguments.env or Path(arguments.problem).stem)
    if suffix == ".html":
        write_text(path, render_page(policy, title, spec))
        print(f"Policy: {spec}.\nWrote {path}. Open it in a browser; it needs no network.")
        return
    max_nodes = arguments.max_nodes or DEFAULT_MAX_NODES[suffix]
    tree = export_tree(policy, max_nodes, title, spec, arguments.drop_tests)
    write_text(path, tree.format_json() if suffix == ".json" else render_flowchart(tree))
    _print_summary(tree, max_nodes)
    is_costly = tree.summary.pruning_cost > HINT_FRACTION * abs(tree.summary.policy_score)
    if is_costly and problem.context.once and not arguments.drop_tests:
        print("To lower that cost, raise --max-nodes, or leave out the least useful tests with --drop-tests.")
    if isinstance(problem.objective, FixedConfidence) and not tree.summary.is_whole_policy:
        warnings.warn("The pruned leaves do not meet max_error, and are charged their expected loss.", stacklevel=2)
    print(f"Wrote {path}.")


def _check_support(problem: Problem, suffix: str) -> None:
    """Raise `InputError` unless `problem` can be exported to `suffix`. The message names a format that it supports."""
    check, check_other, other_suffixes = check_tree_support, check_page_support, ".html"
    if suffix == ".html":
        check, check_other, other_suffixes = check_page_support, check_tree_support, ".json or .svg"
    try:
        check(problem)
    except InputError as error:
        try:
            check_other(problem)
        except InputError:
            raise error from None
        raise InputError(f"{error} Export it as {other_suffixes} instead.") from None


def _print_summary(tree: TreeFile, max_nodes: int) -> None:
    summary, leaf_count = tree.summary, sum(not node.branches for node in tree.nodes)
    print(f"Policy: {tree.policy}.")
    print(
        f"The tree has {len(tree.nodes):,} node(s), of which {leaf_count:,} decide. Under the model it runs "
        f"{summary.experiment_count:.3g} experiment(s) at a cost of {summary.experiment_cost:.5g}, "
        f"with error probability {100 * summary.error_probability:.3g}%."
    )
    if summary.is_whole_policy:
        print(f"It is the whole policy, so pruning costs 0. Expected {summary.score_name}: {summary.score:.6g}.")
        return
    interval = f" ± {summary.policy_score_half_width:.2g}" if summary.policy_score_half_width else ""
    print(
        f"Expected {summary.score_name}: {summary.score:.6g} for the tree, "
        f"and {summary.policy_score:.6g}{interval} for the policy{interval and ' (simulated, 95% interval)'}."
    )
    fraction = f" ({abs(summary.pruning_cost / summary.policy_score):.1%})" if summary.policy_score else ""
    print(
        f"Pruning to --max-nodes {max_nodes} {'saves' if summary.pruning_cost < 0 else 'costs'} "
        f"{abs(summary.pruning_cost):.4g}{interval}{fraction}. "
        f"The tree stops before the policy in {100 * summary.pruned_probability:.3g}% of cases."
    )
    if summary.dropped_tests:
        print(f"It treats these tests as unavailable: {', '.join(summary.dropped_tests)}.")
