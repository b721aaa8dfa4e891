"""The schema of a problem file, and the conversion of its named tables to an env's arguments."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from ..core.components import check_components, list_component_names
from ..core.errors import InputError
from ..core.validation import (
    check_array,
    check_distribution,
    check_names,
    check_number,
    find_name_index,
    make_unknown_error,
)
lazy from .problem_sheets import read_costs, read_likelihoods, read_shared_costs

FILE_VERSION = 1
SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx")

# The arguments that may be tables of names, with the axis at each depth.
AXES = {
    "prior": ("hypothesis",),
    "costs": ("experiment",),
    "means": ("experiment", "hypothesis"),
    "sds": ("experiment", "hypothesis"),
    "loss": ("hypothesis", "decision"),
    "transition": ("hypothesis", "hypothesis"),
}
SPARSE_ARGUMENTS = ("loss", "transition")  # an entry omitted from a row of these is 0


class Section(BaseModel):
    """A table of a problem file. Unknown keys are errors."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Experiment(Section):
    """[experiments.NAME]. Its tables are by hypothesis, and are validated during conversion to lists."""

    cost: Any = None
    once: bool = False
    known: bool = False
    outcomes: list[str] | None = None
    cuts: list[float] = []
    likelihoods: Any = None
    means: Any = None
    sds: Any = None


class Layout(Section):
    """[cases]: the layout of a spreadsheet of cases for this problem."""

    label: str | None = None
    classes: dict[str, list[str]] = {}  # the labels that map to each hypothesis
    time: str | None = None
    sequence: list[str] = []
    missing: list[str] = []


class ProblemFile(Section):
    """A whole file. Every other key is an argument of the env, which validates it."""

    model_config = ConfigDict(extra="allow")

    env: str
    experiments: dict[str, Experiment] = {}
    cases: Layout = Layout()

    @classmethod
    def from_content(cls, content: Any) -> Self:
        """Validate the parsed `content` of a file. Raises `InputError` that names the invalid key."""
        if not isinstance(content, dict) or "env" not in content:
            raise InputError('The key "env" is missing. Begin with, for example, env = "AHTStopping-v0".')
        if (version := content.pop("version", FILE_VERSION)) != FILE_VERSION:
            raise InputError(f"Its version is {version!r}, and this release reads version {FILE_VERSION}.")
        names = content.get("experiments", {})
        if isinstance(names, list) and not any(isinstance(name, dict) for name in names):
            content["experiments"] = {name: {} for name in check_names("experiments", names, names)}
        elif names is None:
            del content["experiments"]
        try:
            return cls.model_validate(content)
        except ValidationError as errors:
            error = errors.errors()[0]
        *section, key = map(str, error["loc"])
        if error["type"] == "extra_forbidden":
            known = (Layout if section == ["cases"] else Experiment).model_fields
            raise InputError(
                f"[{'.'.join(section)}]: {make_unknown_error('key', key, known)} "
                "The env's arguments go above the first [table]."
            )
        rule = "should be a table of keys" if error["type"] in ("model_type", "dict_type") else error["msg"]
        raise InputError(f"{'.'.join([*section, key])} {rule.removeprefix('Input ')}, not {error['input']!r:.80}.")

    def build_arguments(self, directory: Path, overrides: Mapping[str, Any]) -> dict[str, Any]:
        """Return the env's arguments as lists, with `overrides`. Referenced files are relative to `directory`."""
        top_level = {name: _resolve_path(value, directory) for name, value in (self.model_extra or {}).items()}
        if isinstance(masks := top_level.get("masks"), list):
            top_level["masks"] = [_resolve_path(mask, directory) for mask in masks]
        tables = self._merge_experiments()
        if conflicts := top_level.keys() & tables.keys() - {"outcomes"}:
            raise InputError(f"{conflicts.pop()} is given both at the top and under [experiments].")
        if "outcomes" in tables:  # per-experiment outcomes replace the shared ones
            tables["outcomes"] = [names or top_level.get("outcomes") for names in tables["outcomes"]]
        arguments = _convert_tables(top_level | tables | dict(overrides))
        if isinstance(true_model := arguments.get("true_model"), dict):
            names = {
                key: arguments[key]
                for key in ("hypotheses", "experiments", "outcomes", "decisions", "components")
                if key in arguments
            }
            resolved = {name: _resolve_path(value, directory) for name, value in true_model.items()}
            ordered = _convert_tables(names | resolved)
            arguments["true_model"] = {name: ordered[name] for name in true_model}
        return arguments

    def _merge_experiments(self) -> dict[str, Any]:
        """Return the arguments that the [experiments] sections define together."""
        sections = self.experiments
        tables: dict[str, Any] = {"experiments": list(sections)} if sections else {}
        for key in ("cost", "likelihoods", "means", "sds"):
            values = {name: value for name, section in sections.items() if (value := getattr(section, key)) is not None}
            if values and (missing_names := [name for name in sections if name not in values]):
                raise InputError(f"experiments.{missing_names[0]} has no {key}, but other experiments do.")
            if values:
                tables[key] = values
        if costs := tables.pop("cost", None):
            tables["costs"] = [check_number(f"experiments.{name}.cost", costs[name], 0) for name in costs]
        for key in ("outcomes", "cuts"):
            if any(lists := [getattr(section, key) for section in sections.values()]):
                tables[key] = lists
        for key in ("once", "known"):
            if names := [name for name, section in sections.items() if getattr(section, key)]:
                tables[key] = names
        return tables


def _resolve_path(value: Any, directory: Path) -> Any:
    """Return `value` relative to `directory` if it names a data file, and otherwise unchanged."""
    is_path = isinstance(value, str) and value.lower().endswith((*SHEET_SUFFIXES, ".npy", ".npz"))
    return str(directory / value) if is_path else value


def _convert_tables(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return `arguments` with lists instead of tables of names. Names that are not listed come from the tables."""
    if isinstance(arguments.get("likelihoods"), str):
        arguments["likelihoods"] = read_likelihoods(arguments["likelihoods"])
    table = arguments.get("likelihoods", arguments.get("means"))
    if isinstance(table, dict) and table:
        arguments.setdefault("experiments", list(table))
        first = next(iter(table.values()))
        named_row = next(
            (rows for rows in (arguments.get("components"), first, arguments.get("prior")) if isinstance(rows, dict)),
            None,
        )
        if named_row is None and "hypotheses" not in arguments:
            raise InputError('The key "hypotheses" is missing: list their names.')
        arguments.setdefault("hypotheses", list(named_row or ()))
    names = {
        axis: check_names(key, arguments[key], arguments[key])
        for axis, key in (("hypothesis", "hypotheses"), ("experiment", "experiments"), ("decision", "decisions"))
        if isinstance(arguments.get(key), list)
    }
    if "hypothesis" in names:
        names.setdefault("decision", names["hypothesis"])
    costs = arguments.get("costs")
    if isinstance(costs, str) and costs.lower().endswith(SHEET_SUFFIXES) and "experiment" in names:
        arguments["costs"] = read_costs(costs, names["experiment"])
        if shared_costs := read_shared_costs(costs, names["experiment"]):
            arguments.setdefault("shared_costs", shared_costs)
    for key, axes in AXES.items():
        if key in arguments and names.keys() >= set(axes):
            named_axes = [(axis, names[axis]) for axis in axes]
            arguments[key] = _convert_table(key, arguments[key], named_axes, key in SPARSE_ARGUMENTS)
    if isinstance(components := arguments.get("components"), dict) and "hypothesis" in names:
        components = list(_order_entries("components", components, "hypothesis", names["hypothesis"]).values())
        arguments["components"] = components
    if isinstance(arguments.get("likelihoods"), dict) and names.keys() >= {"experiment", "hypothesis"}:
        rows = names["hypothesis"]
        row_names = rows if components is None else list_component_names(*check_components(components, rows))
        table, outcomes = arguments["likelihoods"], arguments.get("outcomes")
        arguments |= _convert_likelihoods(table, outcomes, names["experiment"], row_names)
    return arguments


def _convert_table(path: str, value: Any, axes: Sequence[tuple[str, Sequence[str]]], is_sparse: bool) -> Any:
    """Return the table `value` at key `path` as nested lists, ordered by `axes`: pairs of an axis and its names."""
    if not isinstance(value, dict):
        return value
    (axis, names), *inner_axes = axes
    rows = []
    for name, entry in _order_entries(path, value, axis, names, 0 if is_sparse and not inner_axes else None).items():
        if not inner_axes:
            rows.append(check_number(f"{path}.{name}", entry))
            continue
        width = len(inner_axes[0][1])
        row = [entry] * width if path == "sds" and isinstance(entry, int | float) else entry
        row = _convert_table(f"{path}.{name}", row, inner_axes, is_sparse)
        check = check_distribution if path == "transition" else check_array
        check(f"{path}.{name}", row, **{inner_axes[0][0]: width})
        rows.append(row)
    return rows


def _convert_likelihoods(
    table: dict[str, Any], outcomes: Any, experiment: Sequence[str], hypothesis: Sequence[str]
) -> dict[str, Any]:
    """Return the arguments `likelihoods` and `outcomes`, from a table of names."""
    is_shared = not (isinstance(outcomes, list) and any(isinstance(entry, list) for entry in outcomes))
    declared = [outcomes] * len(experiment) if is_shared else outcomes
    if len(declared) != len(experiment):
        raise InputError(f"outcomes must have one list for each of the {len(experiment)} experiments.")
    tables, names = [], []
    sections = _order_entries("likelihoods", table, "experiment", experiment)
    for (name, section), outcome_names in zip(sections.items(), declared, strict=True):
        path = f"experiments.{name}.likelihoods"
        if isinstance(section, list) and len(section) == len(hypothesis):
            section = dict(zip(hypothesis, section, strict=True))
        if not isinstance(section, dict):
            raise InputError(f"{path} must have a row for each hypothesis: {', '.join(hypothesis)}.")
        rows = _order_entries(path, section, "hypothesis", hypothesis)
        if not isinstance(outcome_names, list):
            first = rows[hypothesis[0]]
            keys = {key.casefold(): key for row in rows.values() if isinstance(row, dict) for key in row}
            outcome_names = list(keys.values()) or range(len(first) if isinstance(first, list) else 2)
        outcome_names = check_names(f"experiments.{name}.outcomes", outcome_names, outcome_names)
        for key, row in rows.items():
            rows[key] = _convert_table(f"{path}.{key}", row, [("outcome", outcome_names)], is_sparse=True)
            check_distribution(f"{path}.{key}", rows[key], outcome=len(outcome_names))
        tables.append(list(rows.values()))
        names.append(list(outcome_names))
    return {"likelihoods": tables, "outcomes": names[0] if all(entry == names[0] for entry in names) else names}


def _order_entries(
    path: str, table: dict[str, Any], axis: str, names: Sequence[str], default: Any = None
) -> dict[str, Any]:
    """Return `table` in the order of `names`, each of which it must have unless there is a `default`."""
    entries = {names[find_name_index(f"{axis} in {path}:", key, names)]: value for key, value in table.items()}
    if len(entries) < len(table):
        raise InputError(f"{path} names one {axis} twice.")
    if default is None and (missing_names := [name for name in names if name not in entries]):
        raise InputError(f"{path} has no entry for the {axis} {missing_names[0]!r}.")
    return {name: entries.get(name, default) for name in names}
