"""A table as CSV, Markdown and LaTeX. In each, the text of a cell stays text."""

import csv
import io
import re

from ..evaluation.tables import TextTable

_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # at the start of a row, these would be options of \\
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "±": r"$\pm$", "−": "$-$", "…": r"\ldots{}", "\n": " "}
)


def to_csv(table: TextTable) -> str:
    """Return `table` as CSV. A string that a spreadsheet would evaluate as a formula is prefixed by an apostrophe."""
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell for cell in row]
        for row in [table.headings, *table.cells]
    )
    return buffer.getvalue()


def to_markdown(table: TextTable) -> str:
    """Return `table`, whose cells are strings, as a GitHub-flavoured Markdown table."""

    def escape_cell(cell: str) -> str:
        return re.sub(r"[\\`*<>|&~$]|\](?=[(\[])|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(cell.split()))

    heading, *rows = (f"| {' | '.join(map(escape_cell, row))} |\n" for row in [table.headings, *table.cells])
    return "".join([heading, "|---|" + "--:|" * (len(table.headings) - 1) + "\n", *rows])


def to_latex(table: TextTable) -> str:
    """Return `table`, whose cells are strings, as a LaTeX tabular for the booktabs package."""
    heading, *rows = (
        " & ".join(cell.translate(_LATEX_ESCAPES) for cell in row) + r" \\" for row in [table.headings, *table.cells]
    )
    columns = "l" + "r" * (len(table.headings) - 1)
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", heading, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}", ""])
