"""Train an agent, and save it in a run directory."""

from argparse import ArgumentParser, Namespace
from shlex import quote

lazy from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from ..options import parse_options
from .common import add_list_argument, add_problem_arguments, load_problem_argument, make_console
lazy from ..dqn.training import train


def add_arguments(parser: ArgumentParser) -> None:
    """Add the options of `ahtenv train` to `parser`."""
    add_problem_arguments(parser)
    parser.add_argument("--agent", help="dqn (the default; model-based), or the model-free sb3-dqn or sb3-ppo")
    parser.add_argument("--seed", type=int, help="0 by default; the same seed gives the same weights")
    parser.add_argument("--out", metavar="DIR", help="the run directory; by default a new one under runs/")
    parser.add_argument("--resume", action="store_true", help="continue the run in --out, or the latest unfinished one")
    parser.add_argument("--device", default="cpu", help="a torch device, such as cuda; cpu by default")
    add_list_argument(parser, "--setting", "KEY=VALUE", "a training setting, such as steps=1000000")


def run_command(arguments: Namespace) -> None:
    """Train as `arguments` specify, with a progress bar, and print the run directory."""
    problem, settings = load_problem_argument(arguments), parse_options(arguments.setting)
    console, score_name = make_console(), problem.objective.score_name
    columns = ("Training", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(elapsed_when_finished=True))
    with Progress(*columns, "{task.description}", console=make_console(stderr=True)) as bar:
        task = bar.add_task("", total=None, visible=False)

        def update_bar(step: int, total: int, score: float | None) -> None:
            description = "" if score is None else f"held-out {score_name} {score:.4g}"
            bar.update(task, completed=min(step, total), total=total, description=description, visible=True)

        try:
            options = arguments.agent, arguments.seed, arguments.out, settings, arguments.resume
            run = train(problem, *options, update_bar, device=arguments.device)
        except KeyboardInterrupt:
            if bar.tasks[0].visible:
                console.print("Stopped and saved. To continue, run the same command with --resume.")
            raise
    best = run.read_weights().metadata
    summary = f"held-out {score_name} {best['score']:.4g} at step {best['step']:,}"
    console.print(f"Saved {run.directory}: {summary}.", soft_wrap=True)
    console.print(f"See its curves with: tensorboard --logdir {quote(str(run.directory.parent))}", soft_wrap=True)
