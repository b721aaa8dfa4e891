"""Rendering the templates of the flowchart and the page, in which names are escaped."""

import re
from importlib.metadata import version
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ahtenv.core.json_values import to_json_value

SIGNATURE = "<!-- Written by ahtenv export, which may replace this file. -->"


def render_template(name: str, **context: Any) -> str:
    """Return the template `name` with `context`. Its second line is `SIGNATURE`."""
    loader = PackageLoader(__package__)
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"default": to_json_value, "separators": (",", ":")}
    first_line, body = environment.get_template(name).render(context, version=version("ahtenv")).split("\n", 1)
    return re.sub("[\ufffe\uffff]", "\ufffd", f"{first_line}\n{SIGNATURE}\n{body}\n")  # XML forbids those characters


def check_signature(text: str) -> None:
    """Raise `ValueError` unless `text` came from `render_template`."""
    if text.split("\n", 2)[1:2] != [SIGNATURE]:
        raise ValueError("The signature is missing.")
