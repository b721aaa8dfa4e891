"""Writing a report's files. A page embeds its figure files, so it is the manifest of what may be replaced."""

import json
import re
from base64 import b64decode
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

from ahtenv import InputError
from ahtenv.core.json_values import to_stable_json_value
from ahtenv.problem import Problem

from ..files import archive_output, generate_numbered_paths, read_previous_output, write_text


class Manifest(NamedTuple):
    """What a report's page records about its problem and its figure files."""

    problem_digest: str | None  # None in a page of version 0.1.0
    figure_files: dict[str, bytes]  # by file name


def hash_problem(problem: Problem, is_simulated: bool) -> str:
    """Return the digest that identifies a report by `problem` and `is_simulated`."""
    identity = [problem.env, problem.actions, problem.arguments, is_simulated]
    return sha256(json.dumps(identity, sort_keys=True, default=to_stable_json_value).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class ReportFiles:
    """A `page`, and the `directory` of the files that it embeds. Pages of its kind match the regex `signature`."""

    page: Path
    directory: Path
    signature: str

    @classmethod
    def for_comparison(cls, page: Path) -> Self:
        """Return the files of the report of `evaluate` at `page`."""
        return cls(page, page.with_name(f"{page.stem}-figures"), r"<footer>ahtenv \S+, seed \d+\.</footer>")

    def read_manifest(self) -> Manifest | None:
        """Return the manifest of the page, if it exists. Raises `InputError` if another file is there."""
        manifest = read_previous_output(self.page, self._parse_manifest)
        if self.directory.exists() and not self.directory.is_dir():
            raise InputError(f"{self.directory} is not a directory. Move it, or choose another path for the report.")
        return manifest

    def choose_file_names(self, contents: Mapping[str, str]) -> dict[str, str]:
        """Map each name in `contents` to itself, or to a numbered name if a user's file has it."""
        replaceable, file_names = self._list_files(self.read_manifest()), {}
        for name, text in contents.items():
            for path in chain([self.directory / name], generate_numbered_paths(self.directory / name)):
                if not path.exists(follow_symlinks=False) or path in replaceable or _has_content(path, text.encode()):
                    file_names[name] = path.name
                    break
        return file_names

    def write_page(self, html: str, keep_previous: bool = False) -> None:
        """Write `html`, extract its embedded files, and delete the unmodified files of the previous page.

        That page is archived with `keep_previous`, or if it is of another problem. The new page is written first, so
        that it lists every file that an interruption leaves behind.
        """
        previous, current = self.read_manifest(), self._parse_manifest(html)
        for path in self._list_files(previous):
            path.unlink()
        if previous and (keep_previous or previous.problem_digest != current.problem_digest):
            archive_output(self.page)
        write_text(self.page, html)
        for name, content in current.figure_files.items():
            if not (path := self.directory / name).exists():
                write_text(path, content.decode())

    def _list_files(self, manifest: Manifest | None) -> list[Path]:
        """Return the files in `directory` that still have the name and content recorded in `manifest`."""
        recorded, paths = manifest.figure_files if manifest else {}, self.directory.glob("*")
        return [path for path in paths if path.name in recorded and _has_content(path, recorded[path.name])]

    def _parse_manifest(self, html: str) -> Manifest:
        if not re.search(self.signature, html):
            raise ValueError("The report's signature is missing.")
        digest = re.search(r'<meta name="ahtenv-problem" content="(\w+)">', html)
        links = re.findall(r'<a download="([^"]+)" href="data:[^",]+,([^"]*)">', html)
        return Manifest(digest and digest[1], {name: b64decode(data) for name, data in links})


def _has_content(path: Path, content: bytes) -> bool:
    """Return whether `path` is a file with `content`, in any newline convention."""
    return path.is_file() and path.read_bytes().splitlines() == content.splitlines()
