"""Interpolation and plotting of error–energy curves, for the two body-area network benchmarks."""

from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

Points = list[tuple[float, float]]  # energy per step, error rate


def find_min_energy(points: Points, error: float) -> float:
    """Return the minimum energy at which the polyline through `points` is at most `error`, or NaN if there is none."""
    energies, errors = np.transpose(sorted(points))
    grid = np.linspace(energies[0], energies[-1], 10_000)
    is_feasible = np.interp(grid, energies, errors) <= error
    return float(grid[is_feasible.argmax()]) if is_feasible.any() else np.nan


def plot_curves(panels: dict[str, dict[str, Points]], path: Path) -> None:
    """Write a figure to `path`. `panels` maps each subplot's title to its curves by policy name."""
    figure = Figure(figsize=(2.5 + 4 * len(panels), 3.8), layout="constrained")
    for axes, (title, lines) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        for (name, points), marker in zip(lines.items(), "sD^v.......o"[: len(lines)], strict=True):
            energies, errors = np.transpose(sorted(points))
            style = {"color": "black", "marker": "o", "fillstyle": "none"} if name == "DQN" else {"marker": marker}
            axes.plot(energies, 100 * errors, "-" if len(points) > 1 else " ", label=name, linewidth=1.2, **style)
        axes.set(title=title, xlabel="energy per step", ylabel="error (%)", xlim=(0, None), ylim=(0, None))
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "ahtenv"}):
        figure.savefig(path, metadata={"Date": None})
