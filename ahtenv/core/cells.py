"""Parsing and normalisation of user-entered labels and numbers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from math import inf, isclose, isfinite, isnan, nan, nextafter

NA_MARKERS = frozenset(["na", "nan", "null"])  # missing, unless a column is declared to hold them as names
MISSING_MARKERS = NA_MARKERS | {"", "?", "-", "--", "–", "—", "n/a", "n.a", "-nan", "<na>", "<null>", "(null)", "\\n"}
MISSING_MARKERS |= {"#n/a", "#na", "#nv", "#n/d", "#n/b"}  # Excel's #N/A, in several languages
UNCALCULATED = "#UNCALCULATED"  # placeholder for a formula without a cached value

_ERROR_VALUE = re.compile(r"#\S+[!?]|###+|err:\d+|-?1\.#(ind|qnan)\d*")  # #DIV/0!, #NAME?, Err:502
_CODE = re.compile(r"0\d+(\.\d+)?|-?\d{16,}|\d+\.\d*[1-9]0+|\d+[eE]\d+|\d\.\d{1,5}[eE]\+\d\d")
_THOUSANDS_MARKS = {".": ",", ",": "."}
_NUMBER_PATTERNS = {  # by decimal mark; the other mark, a space or an apostrophe may separate thousands
    mark: re.compile(rf"[+-]?(([1-9]\d{{0,2}}([{other} '’]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?", re.I)
    for mark, other in _THOUSANDS_MARKS.items()
}
_ACCOUNTING_NEGATIVE = re.compile(r"\([$€£]?(\d[\d.,]+)\)|(\d[\d.,]+)-")  # (19.45) and 19.45-
_LIMIT = re.compile(r"(<=|>=|=<|=>|[<>≤≥⩽⩾≦≧]) ?(.+)")
_ANSI_CODES = re.compile(r"\x1b\[[0-9;]*m")
_WHITESPACE = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u200b\ufeff]+")


def clean_text(text: str) -> str:
    """Return `text` on one line, without ANSI codes, control characters or redundant whitespace."""
    return _WHITESPACE.sub(" ", _ANSI_CODES.sub("", unicodedata.normalize("NFC", text))).strip()


def fold_text(text: str) -> str:
    """Return the normalised, case-folded form of `text`, for comparing names."""
    return unicodedata.normalize("NFKC", clean_text(text)).casefold().removesuffix(".")


def format_number(number: float) -> str:
    """Return the shortest text that parses back to `number`."""
    return repr(float(number) + 0.0).removesuffix(".0")


def format_ranges(cuts: Sequence[float], is_percent: bool) -> list[str]:
    """Return the names of the len(`cuts`) + 1 ranges. The float below a detection limit is named by the limit."""
    uppers, lowers = [], []
    for cut in cuts:
        is_strict = len(format_number(limit := nextafter(cut, inf))) + 8 < len(format_number(cut))
        text = f"{100 * cut:.12g}%" if is_percent else format_number(limit if is_strict else cut)
        uppers.append(f"under {text}" if is_strict else text)
        lowers.append(f"from {text}" if is_strict else f"over {text}")
    first = uppers[0] if uppers[0].startswith("under") else f"up to {uppers[0]}"
    return [first, *map("{} to {}".format, lowers[:-1], uppers[1:], strict=True), lowers[-1]]


def format_label(text: str, number: float, decimal: str | None = ".") -> str:
    """Return the canonical spelling of the cell `text`, whose value is `number`: "1.0" and "1" are both "1".

    A code keeps digits that its value would lose, as in "0420", "250.10", "12E3" or a 19-digit id.
    """
    text = text.strip()
    if _CODE.fullmatch(code := text.replace(",", ".")) and isclose(float(code), number):
        return code.lower()
    if not text[0].isdigit() and (limit := _LIMIT.fullmatch(fold_text(text))):
        return limit[1] + format_label(limit[2], parse_number(limit[2], decimal))
    return f"{100 * number:.12g}%" if text.endswith("%") else format_number(number)


def get_label_key(label: str) -> str:
    """Return the comparison key of `label`: "1" for "1.0", and "flu" for "Flu "."""
    return fold_text(label) if isnan(number := parse_number(label, ".")) else format_label(label, number)


def match_labels(labels: Iterable[str], names: Sequence[str]) -> list[int]:
    """Return the index in `names` of each of `labels`: by key, else by numeric value if that is unique, else −1."""
    indices = {get_label_key(name): index for index, name in enumerate(names)}
    values = [parse_number(name, ".") for name in names]
    by_value = {value: index for index, value in enumerate(values) if not isnan(value)}
    by_value |= {value: -1 for value, count in Counter(values).items() if count > 1 and not isnan(value)}
    return [indices.get(get_label_key(label), by_value.get(parse_number(label, "."), -1)) for label in labels]


def is_missing(key: str, markers: frozenset[str] = MISSING_MARKERS) -> bool:
    """Return whether the case-folded cell `key` is one of `markers` or a spreadsheet's error value."""
    return key in markers or bool(_ERROR_VALUE.fullmatch(key))


def parse_number(text: str, decimal: str | None = None) -> float:
    """Return the finite number in `text`, or NaN. Ambiguous text such as "1,234" is NaN without the `decimal` mark."""
    values = parse_by_decimal_mark(text)
    if decimal in values:
        return values[decimal]
    return next(iter(values.values())) if len(set(values.values())) == 1 else nan


def parse_limit(text: str, decimal: str | None = None) -> float:
    """Return the value that represents a detection limit `text` such as "<0.5", "> 10" or "≤3", or NaN.

    A strict limit gives the adjacent float beyond it, and an inclusive limit gives the limit itself.
    """
    if not (match := _LIMIT.fullmatch(fold_text(text))):
        return nan
    limit = parse_number(match[2], decimal)
    return nextafter(limit, {"<": -inf, ">": inf}.get(match[1], limit))


def parse_by_decimal_mark(text: str) -> dict[str, float]:
    """Return the value of `text` under each decimal mark that parses it. `text` may have % or a currency sign."""
    stripped = unicodedata.normalize("NFKC", clean_text(text)).replace("−", "-").strip("$€£¥₹ ")
    if stripped.endswith((")", "-")) and (negative := _ACCOUNTING_NEGATIVE.fullmatch(stripped)):
        stripped = f"-{negative[1] or negative[2]}"
    digits, values = stripped.removesuffix("%").rstrip(), {}
    for mark, pattern in _NUMBER_PATTERNS.items():
        if pattern.fullmatch(digits):
            number = float(re.sub(f"[{_THOUSANDS_MARKS[mark]} '’]", "", digits).replace(mark, "."))
            if isfinite(number):
                values[mark] = number / 100 if stripped.endswith("%") else number
    return values


def find_decimal_marks(texts: Iterable[str]) -> set[str]:
    """Return each decimal mark that is the only valid one for some of `texts`."""
    candidates = (parse_by_decimal_mark(text) for text in texts if "." in text or "," in text)
    return {mark for values in candidates if len(values) == 1 for mark in values}
