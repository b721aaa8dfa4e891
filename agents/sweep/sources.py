"""Sending user code to a worker that may lack it, and detecting changes to it."""

import ast
import dis
import io
import pickle
import re
import sys
from collections.abc import Iterable, Iterator
from hashlib import sha256
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple, Self

import cloudpickle

from ..user_code import LIBRARY_PREFIXES, report_user_errors

_OWN_PACKAGES = ("ahtenv", "ahtenv_agents", "__main__")  # cloudpickle stores the objects of __main__ by value
_CLASS_ID = re.compile(rb"[0-9a-f]{32}")  # cloudpickle draws one at random for each class that it stores by value


class SourceFile(NamedTuple):
    """A module's file: its `relative_path` below the `sys.path` entry `root`, and its `content`."""

    root: Path
    relative_path: Path
    content: bytes

    @property
    def is_installed(self) -> bool:
        return str(self.root).startswith(LIBRARY_PREFIXES)

    @property
    def is_on_disk(self) -> bool:
        """Whether this machine has the same file at the same path."""
        path = self.root / self.relative_path
        return path.is_file() and path.read_bytes() == self.content


class UserCode(NamedTuple):
    """A pickled function, and the source files of the user's modules that it imports, directly or not."""

    function: bytes
    sources: list[SourceFile]
    digest: str  # a hash of both, which does not depend on where they are stored

    @classmethod
    def from_function(cls, function: Any, module_names: Iterable[str] = ()) -> Self:
        """Return the code of `function` and of the modules `module_names`. Raises `InputError` if pickling fails."""
        with report_user_errors(f"Cannot send {function!r} to a worker"):
            payload = cloudpickle.dumps(function)
        (pickler := _TracingPickler(trace := io.BytesIO())).dump(function)
        sources = _find_sources([*module_names, *pickler.module_names])
        files = [(source.relative_path.as_posix(), source.content) for source in sources]
        return cls(
            payload, sources, sha256(repr((_CLASS_ID.sub(b"", trace.getvalue()), files)).encode()).hexdigest()[:16]
        )

    def load_function(self, directory: Path) -> Any:
        """Make the modules importable, from copies in `directory` unless the originals are here, and unpickle."""
        sources = [source for source in self.sources if not source.is_installed]
        if all(source.is_on_disk for source in sources):
            sys.path += [root for source in sources if (root := str(source.root)) not in sys.path]
        else:
            for source in sources:
                (directory / source.relative_path).parent.mkdir(parents=True, exist_ok=True)
                (directory / source.relative_path).write_bytes(source.content)
            sys.path.insert(0, str(directory))
        return pickle.loads(self.function)


class _TracingPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Records the modules that an object needs. Its output omits the location of code, and is only for hashing."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.module_names: list[str] = []

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            package = ""
            for instruction in dis.get_instructions(value):
                if instruction.opname == "IMPORT_NAME":
                    self.module_names.append(package := instruction.argval)
                elif instruction.opname == "IMPORT_FROM":
                    self.module_names.append(f"{package}.{instruction.argval}")
            return tuple, ((value.co_code, value.co_consts, value.co_names, value.co_varnames),)
        name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
        self.module_names += [name] * isinstance(name, str)  # type: ignore[list-item]
        return super().reducer_override(value)


def _find_sources(module_names: list[str]) -> list[SourceFile]:
    """Return the files of `module_names`, and of what those import. Imports of installed packages are not followed."""
    pending, sources = list(module_names), dict[str, SourceFile]()
    while pending:
        name = pending.pop()
        for spec in _find_specs(name):
            if spec.name in sources or not (path := Path(spec.origin or "")).name.endswith(".py"):
                continue
            root = path.parents[spec.name.count(".") + (path.stem == "__init__")]
            source = SourceFile(root, path.relative_to(root), path.read_bytes())
            if not source.is_installed:
                pending += _list_imports(source.content, spec.parent or "")
            if not source.is_installed or name in module_names:
                sources[spec.name] = source
    return [sources[name] for name in sorted(sources)]


def _find_specs(name: str) -> Iterator[ModuleSpec]:
    """Yield the specs of the packages on the dotted path `name` and of its module, without importing any."""
    top_name, *parts = name.split(".")
    if not top_name or top_name in _OWN_PACKAGES or top_name in sys.stdlib_module_names:
        return
    spec = sys.modules[top_name].__spec__ if sys.modules.get(top_name) else find_spec(top_name)
    while spec:
        yield spec
        directories = list(spec.submodule_search_locations or ())
        spec = (parts and directories and _find_submodule(spec.name, parts.pop(0), directories)) or None


def _find_submodule(package: str, name: str, directories: list[str]) -> ModuleSpec | None:
    # A dotted name would make `PathFinder` look up the package in `sys.modules`.
    if spec := PathFinder.find_spec(name, directories):
        spec.name = f"{package}.{name}"
    return spec


def _list_imports(content: bytes, package: str) -> Iterator[str]:
    """Yield the names that a module of `package` may import, also inside its functions."""
    with report_user_errors("Cannot parse an imported module"):
        tree = ast.parse(content)
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = [package.rsplit(".", node.level - 1)[0]] if node.level else []
            yield from (".".join(filter(None, [*parents, node.module, alias.name])) for alias in node.names)
