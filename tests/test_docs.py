"""Every `python` and `sh` block in the docs runs, with reduced training and evaluation budgets."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium
import pytest

import ahtenv
from ahtenv_agents.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SHORT_TRAINING = ["--setting", "steps=256", "validations=1", "validation_episodes=2"]
SHORT_ARGUMENTS = {
    "fit": ["--folds", "2"],
    "train": SHORT_TRAINING,
    "evaluate": ["--episodes", "8"],
    "sweep": [*SHORT_TRAINING, "--episodes", "8", "--processes", "1"],
}
# These install packages, start a server or run this test suite. CI runs the `make` targets itself.
SKIPPED_COMMANDS = ("make ", "pip ", "git ", "python3 -m venv ", ". .venv", "tensorboard ")
COMMAND = re.compile(r".*<<END\n(?s:.*?)\nEND|(?:.*\|\n)*.+")  # with its here-document, or the rest of its pipe
IDS = list(ahtenv.FAMILIES)  # before any page registers its own


def run_command(line):
    tokens = shlex.split(line, comments=True)
    if tokens[:2] in (["python", "train.py"], ["python", "evaluate.py"]):
        tokens = ["ahtenv", tokens[1].removesuffix(".py"), *tokens[2:]]
    if tokens[:1] == ["ahtenv"] and not set("|<>") & set(line):
        extra = [
            token
            for token in SHORT_ARGUMENTS.get(tokens[1], [])
            if "=" not in token or token.split("=")[0] + "=" not in line
        ]
        assert main([*tokens[1:], *extra * {"--cases", "--precision"}.isdisjoint(tokens)]) == 0, line
    elif tokens:
        path = shlex.quote(str(Path(sys.executable).parent))
        subprocess.run(f"PATH={path}:$PATH; {line}", shell=True, check=True)


@pytest.fixture(autouse=True)
def restore_registry():
    yield
    for env in set(ahtenv.FAMILIES) - set(IDS):
        del ahtenv.FAMILIES[env], gymnasium.registry[env]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_blocks_run_and_links_resolve(page, tmp_path, monkeypatch, shorten_pilots):
    monkeypatch.setattr("ahtenv_agents.evaluation.comparison.ENUMERATION_BUDGET", 100_000)
    text = page.read_text(encoding="utf-8")
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    namespace = {"__name__": "__main__"}
    for language, block in re.findall(r"^```(python|sh)\n(.*?)^```", text, re.M | re.S):
        if language == "python":
            exec(re.sub(r"learn\(\d+_000\)", "learn(256)", block), namespace)
        else:
            for line in COMMAND.findall(block.replace("\\\n", " ")):
                if not line.startswith(SKIPPED_COMMANDS):
                    run_command(line)


def test_readme_lists_all_pages_and_ids():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert not [page for page in PAGES[1:] if page.relative_to(ROOT).as_posix() not in readme]
    assert not [env for env in IDS if env not in readme]
