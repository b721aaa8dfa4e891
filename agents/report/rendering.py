"""Rendering a page that works offline, with its figures and files embedded."""

import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from .formats import to_csv
lazy from .drawing import ReportFigure
lazy from .outputs import ReportFiles


def render_page(
    template: str, files: ReportFiles, figures: Sequence[ReportFigure], contents: Mapping[str, str], **context: Any
) -> str:
    """Return the HTML of `template`, a path in this package, with `context`.

    It embeds the SVG and CSV of `figures`, and the other `contents` by file name, for extraction to `files`.
    """
    figures_by_stem = {f"{number}-{_to_slug(figure.title)}": figure for number, figure in enumerate(figures, 1)}
    contents = dict(contents)
    for stem, figure in figures_by_stem.items():
        contents |= {f"{stem}.svg": figure.svg, f"{stem}.csv": to_csv(figure.table)}
    context |= {"figures": figures_by_stem, "contents": contents, "file_names": files.choose_file_names(contents)}
    return render_template(template, **context)


def render_template(template: str, **context: Any) -> str:
    """Return the HTML of `template`, a path in this package, with the text in `context` escaped."""
    loader = PackageLoader("ahtenv_agents", "")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["data_uri"] = lambda text, mime: f"data:{mime};base64,{b64encode(text.encode()).decode()}"
    return environment.get_template(template).render(context, version=version("ahtenv"))


def _to_slug(title: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", title.lower()))[:60]
