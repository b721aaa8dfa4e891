"""Reading a laboratory's sample sheet, pools and results. Each `InputError` names the file and the cell."""

import re
import warnings
from collections.abc import Sequence
from math import isnan
from pathlib import Path
from zipfile import is_zipfile

from ahtenv import InputError
from ahtenv.core.cells import MISSING_MARKERS, clean_text, fold_text, match_labels, parse_limit, parse_number
from ahtenv.families.pooling.plate_builder import MAX_PEOPLE
from ahtenv.io.sheet_files import read_sheet
from ahtenv.io.sheets import Sheet

from .records import Pool, Result, Sample
from .wells import parse_well

MAX_ROWS = 100_000
MAX_CT = 100.0
_CT_HEADINGS = ("ct", "cq", "ct value", "cq value")
_HEADINGS = {  # by column, in order of preference; only their letters are compared
    "sample": ("sample", "sample id", "sample name", "specimen", "specimen id", "barcode", "id"),
    "risk": ("risk", "prior", "prevalence"),
    "well": ("well", "source well", "well position", "position"),
    "pool": ("pool", "pool id", "pool name"),
    "pool_well": ("pool well", "destination well"),
    "assay": ("assay",),
    "result": ("result", "results", *_CT_HEADINGS),
}
_SPELLINGS: dict[Result, str] = {  # without spaces, hyphens and underscores
    "positive": "positive pos p + +ve 1 true yes detected reactive positiv positif positivo",
    "negative": "negative neg n ve 0 false no notdetected undetected nonreactive notreactive negativ négatif negativo",
    "failed": "failed fail failure ? invalid error inconclusive indeterminate equivocal noresult",
}
_RESULTS = {word: result for result, words in _SPELLINGS.items() for word in words.split()}
_NO_AMPLIFICATION = ("undetermined", "undet", "noct", "nocq", "noamp", "noamplification")


def read_samples(path: Path) -> list[Sample]:
    """Return the samples in the sheet at `path`. A row with only a well is an empty well."""
    sheet, columns = _find_columns(_read_rows(path), ["sample"], ["risk", "well"])
    if ignored := [name for index, name in enumerate(sheet.names) if index not in columns.values()]:
        warnings.warn(f"{path}: only sample, risk and well are read, not {format_names(ignored)}.", stacklevel=2)
    names, wells = _get_texts(sheet, columns["sample"]), _get_texts(sheet, columns.get("well"))
    risks = _get_texts(sheet, columns.get("risk"))
    rows = [row for row, name in enumerate(names) if name or risks[row] or not wells[row]]
    if not 0 < len(rows) <= MAX_PEOPLE:
        raise InputError(f"{path} has {len(rows):,} samples, and a plate takes from 1 to {MAX_PEOPLE:,}.")
    first_rows: dict[object, int] = {}
    for row in rows:
        if not names[row]:
            raise sheet.make_cell_error(row, columns["sample"], "must name a sample")
        keys = {"sample": fold_text(names[row]), "well": parse_well(wells[row]) or fold_text(wells[row])}
        for column, key in keys.items():
            if key and (first_row := first_rows.setdefault((column, key), row)) != row:
                raise sheet.make_cell_error(row, columns[column], f"is a duplicate of line {sheet.lines[first_row]}")
    if "risk" in columns and "%" in (heading := sheet.names[columns["risk"]]) and is_zipfile(path):
        numbers = [number for text in risks if "%" not in text and not isnan(number := parse_number(text, "."))]
        if numbers and max(numbers) < 1:  # a workbook stores a cell that shows 5% as 0.05
            raise InputError(
                f"{path}: {max(numbers):g} under {heading!r} may be {max(numbers):g}% or {100 * max(numbers):g}%. "
                "Head the column 'risk', and give fractions or cells that are formatted as percentages."
            )
    return [Sample(name=names[row], risk=_parse_risk(sheet, row, columns.get("risk")), well=wells[row]) for row in rows]


def read_pools(path: Path, samples: Sequence[str], assays: Sequence[str]) -> list[Pool]:
    """Return the pools in the worklist at `path`, of the named `samples` and `assays`."""
    sheet, columns = _find_columns(_read_rows(path), ["pool", "sample"], ["assay", "pool_well"])
    sheet = sheet.fill_down(columns["pool"])
    names, wells = _get_texts(sheet, columns["pool"]), _get_texts(sheet, columns.get("pool_well"))
    members, assay_names = _get_texts(sheet, columns["sample"]), _get_texts(sheet, columns.get("assay"))
    if assays == [""] and len(set(map(fold_text, assay_names)) - {""}) <= 1:  # the problem's one assay has no name
        assay_names = [""] * len(sheet)
    assay_indices, pools = match_names(assay_names, assays), dict[str, Pool]()
    for row, sample_index in enumerate(match_names(members, samples)):
        if not names[row]:
            raise sheet.make_cell_error(row, columns["pool"], "must name a pool")
        if sample_index < 0:
            raise sheet.make_cell_error(row, columns["sample"], "is not among this plate's samples")
        pool = pools.get(key := fold_text(names[row]))
        if not assay_names[row] and (pool or len(assays) == 1):
            assay = pool.assay if pool else assays[0]
        elif assay_indices[row] < 0:
            choices = format_names(assays) if any(assays) else "one assay. Define others with --set assays=…"
            raise InputError(
                f"{sheet.format_location(row)}: the assay is {assay_names[row]!r}, but the problem has {choices}."
            )
        else:
            assay = assays[assay_indices[row]]
        if not pool:
            pools[key] = Pool(name=names[row], assay=assay, samples=[samples[sample_index]], well=wells[row])
        elif assay != pool.assay:
            raise sheet.make_cell_error(
                row, columns["assay"], f"differs from {pool.assay!r}, the assay of {pool.name!r}"
            )
        elif samples[sample_index] in pool.samples:
            raise sheet.make_cell_error(row, columns["sample"], f"is a duplicate in the pool {pool.name!r}")
        else:
            pool.samples.append(samples[sample_index])
    return list(pools.values())


def read_results(path: Path, ct_cutoff: float | None) -> dict[str, Result]:
    """Return the results in the sheet at `path`, by pool. A Ct of at most `ct_cutoff` is positive.

    A pool may have several rows that agree, as in a worklist to which the results were added.
    """
    sheet = _read_rows(path)
    if len(sheet) == 1 and "pool" in map(_get_letters, sheet.cells[0]):  # the answer to a worklist without rows
        return {}
    sheet, columns = _find_columns(sheet, ["pool", "result"], ["sample"])
    ct_columns = [
        index for index, name in enumerate(sheet.names) if _get_letters(name) in map(_get_letters, _CT_HEADINGS)
    ]
    if ct_cutoff is not None and ct_columns and columns["result"] not in ct_columns:
        headings = [sheet.names[index] for index in (columns["result"], ct_columns[0])]
        raise InputError("{} has both {!r} and {!r}. Omit --ct-cutoff, or delete the first.".format(path, *headings))
    results: dict[str, Result] = {}
    names, texts = _get_texts(sheet, columns["pool"]), _get_texts(sheet, columns["result"])
    transfers = set(zip(names, _get_texts(sheet, columns.get("sample")), strict=True))
    is_worklist = len(transfers) == len(names)  # otherwise a pool's rows are replicates or targets, and each counts
    reported = {name for name, text in zip(names, texts, strict=True) if text and is_worklist}
    for row, name in enumerate(names):
        if not name:
            raise sheet.make_cell_error(row, columns["pool"], "must name a pool")
        if not texts[row] and name in reported:
            continue
        try:
            result = _parse_result(texts[row], sheet.decimal, ct_cutoff)
        except InputError as error:
            raise sheet.make_cell_error(row, columns["result"], f"of the pool {name!r} {error}") from None
        if results.setdefault(name, result) != result:
            raise sheet.make_cell_error(
                row, columns["pool"], f"is {result} here, but {results[name]} on an earlier line"
            )
    return results


def match_names(texts: Sequence[str], names: Sequence[str]) -> list[int]:
    """Return the index in `names` of each of `texts`, or −1. A spreadsheet may have changed 007 to 7."""
    exact = {f"'{name}": index for index, name in enumerate(names)}  # as `to_csv` writes a name like a formula
    exact |= {name: index for index, name in enumerate(names)}
    return [exact.get(text, index) for text, index in zip(texts, match_labels(texts, names), strict=True)]


def format_names(names: Sequence[str], limit: int = 5) -> str:
    """Return the first `limit` of `names`, quoted, and the number of the others."""
    return ", ".join(map(repr, names[:limit])) + f" and {len(names) - limit:,} more" * (len(names) > limit)


def _read_rows(path: Path) -> Sheet:
    sheet = read_sheet(path, split_spaces=False)
    if len(sheet) > MAX_ROWS:
        raise InputError(f"{path} has {len(sheet):,} rows, and the limit is {MAX_ROWS:,}.")
    return sheet


def _find_columns(sheet: Sheet, required: list[str], optional: list[str]) -> tuple[Sheet, dict[str, int]]:
    """Return the data rows of `sheet`, and the indices of the `required` columns and of the `optional` ones it has."""
    sheet = sheet.apply_header(*(heading for column in required for heading in _HEADINGS[column]), drop_units=False)
    keys, columns = [_get_letters(name) for name in sheet.names], {}
    for column in required + optional:
        if matches := [keys.index(key) for key in map(_get_letters, _HEADINGS[column]) if key in keys]:
            headings = [name for name, key in zip(sheet.names, keys, strict=True) if key == keys[matches[0]]]
            if len(headings) > 1:
                raise InputError(f"{sheet.path} has several {column} columns: {format_names(headings)}. Keep one.")
            columns[column] = matches[0]
            sheet.reject_uncalculated(matches[0])
        elif column in required:
            raise InputError(
                f"{sheet.path} needs a column headed {column!r}. Its columns are {format_names(sheet.names, 12)}."
            )
    return sheet, columns


def _get_letters(heading: str) -> str:
    return "".join(filter(str.isalpha, fold_text(heading)))


def _get_texts(sheet: Sheet, column: int | None) -> list[str]:
    return [""] * len(sheet) if column is None else [clean_text(cell) for cell in sheet.cells[:, column]]


def _parse_risk(sheet: Sheet, row: int, column: int | None) -> float | None:
    if column is None or fold_text(text := sheet.cells[row, column]) in MISSING_MARKERS:
        return None
    risk = parse_number(text, sheet.decimal) / (100 if "%" in sheet.names[column] and "%" not in text else 1)
    if not 0 < risk < 1:  # a sample that is certain would never be tested
        raise sheet.make_cell_error(row, column, "must be a probability above 0 and below 1, such as 0.05 or 5%")
    return risk


def _parse_result(text: str, decimal: str | None, ct_cutoff: float | None) -> Result:
    """Raises an `InputError` whose message continues a sentence about `text`."""
    word = re.sub(r"[-−–\s_']", "", fold_text(text))
    value, limit = parse_number(text, decimal), parse_limit(text, decimal)
    if text.lstrip("'") in ("-", "−", "–"):
        return "negative"
    if re.fullmatch(r"'?(±|\+\s*/?\s*[-−–]|[-−–]\s*/?\s*\+)", text):  # equivocal
        return "failed"
    if word in _RESULTS and (isnan(value) or (ct_cutoff is None and value >= 0)):
        return _RESULTS[word]
    if isnan(value) and isnan(limit) and word not in _NO_AMPLIFICATION:
        raise InputError("is not a result. Write positive, negative, failed, or a Ct value with --ct-cutoff")
    if ct_cutoff is None:
        raise InputError("is from a Ct column, which needs --ct-cutoff")
    if word in _NO_AMPLIFICATION:
        return "negative"
    if isnan(value):
        if (limit > ct_cutoff) != word.startswith((">", "≥", "=>")):
            raise InputError(f"may be on either side of --ct-cutoff {ct_cutoff:g}")
        value = limit
    if not 1 < value <= MAX_CT:  # instruments write 0, −1 or 999 both for no amplification and for an error
        raise InputError(f"is not a Ct above 1 and at most {MAX_CT:g}. Write positive, negative or failed instead")
    return "positive" if value <= ct_cutoff else "negative"
