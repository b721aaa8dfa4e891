"""The envs in subprocesses and in read-only installations."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ahtenv


def run_python(code, **options):
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stderr
    return process.stdout.strip()


def test_no_env_imports_torch():
    code = """
import sys, gymnasium, ahtenv
for name in ahtenv.FAMILIES:
    env = gymnasium.make(name)
    env.reset()
    env.step(0)
print({"torch", "ahtenv_agents", "matplotlib"} & set(sys.modules))
"""
    assert run_python(code) == "set()"


@pytest.mark.parametrize("context", ["fork", "spawn", "forkserver"])
def test_async_workers_match_sync(context):
    code = f"""
import gymnasium as gym
for mode, options in ("sync", {{}}), ("async", {{"context": "{context}"}}):
    envs = gym.make_vec("ahtenv:AHT-v0", 2, vectorization_mode=mode, vector_kwargs=options)
    envs.reset(seed=0)
    print([envs.step([0, 1])[1].tolist() for _ in range(9)])
    envs.close()
"""
    sync_rewards, async_rewards = run_python(code).splitlines()
    assert sync_rewards == async_rewards


def test_runs_without_writable_cache(tmp_path):
    shutil.copytree(Path(ahtenv.__file__).parent, tmp_path / "ahtenv", ignore=shutil.ignore_patterns("__pycache__"))
    for directory in [tmp_path, *(path for path in tmp_path.rglob("*") if path.is_dir())]:
        (directory / "__pycache__").touch()  # a file at the cache directory's path blocks even root
    unwritable_path = str(tmp_path / "__pycache__")
    variables = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    code = "import ahtenv; print(ahtenv.__file__, ahtenv.make_problem('AHT-v0').start().leader)"
    output = run_python(
        code, cwd=tmp_path, env=variables | {"HOME": unwritable_path, "XDG_CACHE_HOME": unwritable_path}
    )
    assert output == f"{tmp_path / 'ahtenv' / '__init__.py'} [0]"
