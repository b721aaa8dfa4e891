"""The figures of the two sensor-field pages. Arguments select figures; all take about three CPU-minutes."""

import sys
from itertools import pairwise
from pathlib import Path

import numpy as np

import ahtenv
from ahtenv.core.streams import Purpose, make_episode_keys
from ahtenv_agents import make_policy
from ahtenv_agents.estimation.curves import Curve, Point
from ahtenv_agents.evaluation.error_curves import make_point, sample_losses_by_step
from ahtenv_agents.report.charts import draw_curve
from ahtenv_agents.report.drawing import add_legend, create_figure, to_svg, use_report_style

OUTPUT_DIRECTORY = Path(__file__).parents[1] / "docs" / "figures"
SOURCE, BOUNDARY = "SourceLocalization-v0", "BoundaryDetection-v0"
DISTANCE_LABEL = "mean squared distance (cells²)"
KEYS = make_episode_keys(0, 2000, Purpose.EVALUATION)


def sample_losses(env, spec, episodes, sample_counts=None, **arguments):
    problem = ahtenv.make_problem(env, **arguments)
    sample_counts = sample_counts or [problem.objective.horizon]
    return sample_losses_by_step(make_policy(spec, problem), KEYS[:episodes], sample_counts)


def make_points(line, xs, rows):
    return [make_point(line, x, row) for x, row in zip(xs, rows, strict=True)]


def compute_localization_curves():
    """Error against samples, width and noise, with paired differences along the slides' ranking."""
    episodes = {"ucb": 1200, "greedy": 1200, "passive": 1200, "etc": 400}

    def build_curve(title, label, values, sample, **episode_overrides):
        results = {spec: sample(spec, count) for spec, count in (episodes | episode_overrides).items()}
        for pair in pairwise(["ucb", "greedy", "passive"]):
            print_points(title, make_points(" − ".join(pair), values, results[pair[0]] - results[pair[1]]))
        points = [point for spec in results for point in make_points(spec, values, results[spec])]
        return Curve(title, label, DISTANCE_LABEL, points, log_y=True)

    def make_sampler(name, values, **fixed):
        return lambda spec, count: np.vstack([sample_losses(SOURCE, spec, count, **fixed, **{name: x}) for x in values])

    sample_counts, widths, noises = [16, 24, 32, 48, 80, 112, 144], [1, 2, 4, 8], [0.05, 0.1, 0.2, 0.6]
    return [
        build_curve(
            "Gaussian",
            "samples",
            sample_counts,
            lambda spec, n: sample_losses(SOURCE, spec, n, sample_counts, budget=sample_counts[-1]),
            js=100,
        ),
        build_curve(
            "Laplacian, noise 0.1", "width", widths, make_sampler("width", widths, profile="laplacian", noise=0.1)
        ),
        build_curve("Gaussian", "noise", noises, make_sampler("noise", noises)),
    ]


def compute_mismatch_curves():
    """The belief assumes the default profile, and the true model has another."""
    curves = []
    for profile, widths in (("gaussian", [1.6, 2.4, 3.2, 4.8, 6.4]), ("laplacian", [2.4, 4.8, 9.6])):
        points = [
            make_point(
                spec, width, sample_losses(SOURCE, spec, 300, true_model={"profile": profile, "width": width})[0]
            )
            for spec in ("ucb", "js", "myopic", "random")
            for width in widths
        ]
        curves.append(Curve(f"A {profile.title()} world", "true width", DISTANCE_LABEL, points, log_y=True))
    return curves


def compute_pruning_curves():
    """200 random lines at each size, between levels 0 and 1."""
    rng, sides = np.random.default_rng(0), np.array([16, 32, 64, 128, 256])
    lines, n = rng.uniform([0, -0.35], [2 * np.pi, 0.35], (200, 2)), sides**2

    def measure_pruning(side, noise, angle, offset):
        y, x = (np.indices((side, side)) + 0.5) / side - 0.5
        field = x * np.cos(angle) + y * np.sin(angle) > offset
        pruned = ahtenv.prune(field + noise * rng.standard_normal(field.shape), noise=noise)
        return ((pruned.estimate - field) ** 2).mean(), len(pruned.leaves)

    results = {
        f"noise {noise}": np.array([[measure_pruning(side, noise, *line) for line in lines] for side in sides])
        for noise in (0.5, 0.1)
    }
    rates = {"mean-square error": ("∝ √(log n / n)", np.sqrt(np.log(n) / n)), "leaves": ("∝ √n", np.sqrt(n))}
    curves = []
    for index, (name, (formula, rate)) in enumerate(rates.items()):
        points = [point for line in results for point in make_points(line, n, results[line][..., index])]
        points += [Point(formula, x, y, y, y) for x, y in zip(n, rate / rate[0] * points[0].y, strict=True)]
        slopes = np.polyfit(np.log(n), np.log([point.y for point in points]).reshape(-1, len(n)).T, 1)[0]
        print(f"Slopes of {name}:", dict(zip([*results, formula], slopes.round(3).tolist(), strict=True)))
        curves.append(Curve("", "sensors n", name, points, log_y=True, log_x=True))
    return curves


def compute_boundary_curves():
    """Error against readings, where the boundary is one of the family's lines and where it is a circle."""
    circle = 1.0 * (np.hypot(*np.indices((16, 16)) - 6.5) < 5)
    sample_counts, curves = [1, 2, 4, 6, 8, 10, 11, 12, 13, 14, 16, 24, 32], []
    for title, world in (("A line", {}), ("A circle", {"field": circle})):
        problem = ahtenv.make_problem(BOUNDARY, **world)
        full_scan = make_point("rdp", 256, make_policy("rdp", problem).sample_full_scan_losses(KEYS))
        print_points(title, [full_scan])
        points = []
        for spec in ("myopic", "js", "random"):
            losses = sample_losses(BOUNDARY, spec, 300 if world else 1000, sample_counts, budget=32, **world)
            points += make_points(spec, sample_counts, losses)
        level = (("rdp, all 256 readings", full_scan.y),)
        curves.append(Curve(title, "readings", "mean-square error", points, log_y=True, levels=level))
    return curves


def print_points(title, points):
    for line in dict.fromkeys(point.line for point in points):
        cells = [f"{p.x:g}: {p.y:.4g} ± {p.y_high - p.y:.2g}" for p in points if p.line == line]
        print(f"{title}, {line}:", "; ".join(cells), flush=True)


FIGURES = {
    "localization": compute_localization_curves,
    "mismatch": compute_mismatch_curves,
    "pruning": compute_pruning_curves,
    "boundary": compute_boundary_curves,
}

for name in sys.argv[1:] or FIGURES:
    curves = FIGURES[name]()
    names = list(dict.fromkeys(point.line for curve in curves for point in curve.points))
    with use_report_style():
        figure, handles = create_figure(2.9, 3.2 * len(curves) + 0.4), {}
        for axes, curve in zip(figure.subplots(1, len(curves)), curves, strict=True):
            print_points(f"{curve.title} {curve.x}", curve.points)
            handles |= draw_curve(axes, curve, names)
            axes.set_title(curve.title)
        add_legend(figure, handles)
        (OUTPUT_DIRECTORY / f"fields-{name}.svg").write_text(to_svg(figure), encoding="utf-8")
