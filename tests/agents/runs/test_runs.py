"""Run directories: selection, corruption, and use from other libraries."""

import errno
import io
import json
import random
import shutil
import sys
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import DQN
from tensorboard.backend.event_processing.data_provider import MultiplexerDataProvider
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
from tensorboard.plugins.base_plugin import TBContext
from werkzeug.test import Client
lazy from tensorboard.plugins.hparams.hparams_plugin import HParamsPlugin

import ahtenv
from ahtenv_agents import evaluate, make_policy, train
from ahtenv_agents.cli import main
from ahtenv_agents.evaluation.run_selection import load_run_policies, select_best_run
from ahtenv_agents.runs.directory import Run, TensorFile
from ahtenv_agents.runs.events import get_score_tag
from ahtenv_agents.runs.pretrained import PRETRAINED_DIRECTORY

GOLDEN = Path(__file__).parents[2] / "golden"
PROBLEM = ahtenv.make_problem("AHT-v0", horizon=4)
SETTINGS = {"steps": 64, "envs": 8, "validations": 1, "validation_episodes": 2, "gradient_steps": 1}


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(PROBLEM, out=tmp_path_factory.mktemp("run"), settings=SETTINGS)


def test_advise_selects_best_run_despite_stored_scores(monkeypatch, capsys):
    problem = ahtenv.make_problem("AHTStopping-v0")
    shutil.copytree(PRETRAINED_DIRECTORY / problem.env, "runs/full")
    short_run = train(problem, out="runs/short_run", settings=SETTINGS)
    weights, metadata = TensorFile.read_file(short_run.weights)
    TensorFile(weights, metadata | {"score": 1.0, "returns": [-1.0, -1.0]}).write_file(short_run.weights)

    monkeypatch.setattr(sys, "stdin", io.StringIO("quit\n"))
    assert main(["advise", "--env", problem.env]) == 0
    assert "Policy: runs/full." in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "corrupt_bytes"),
    [
        ("run.json", lambda text: b'{"version": 1}'),
        ("run.json", lambda text: b"[" * 100_000),
        ("run.json", lambda text: b"\xff"),
        ("run.json", lambda text: text.replace(b'"version": 1', b'"version": 2')),
        ("run.json", lambda text: text.replace(b'"lookahead"', b'"other"')),
        ("run.json", lambda text: text.replace(b'"dqn"', b'"sb3-dqn"')),
        ("run.json", lambda text: text.replace(b'"steps": 64', b'"steps": "64"')),
        ("run.json", lambda text: text.replace(b"      64,", b"      32,")),
        ("problem.json", lambda text: text[:9]),
        ("weights.safetensors", lambda text: text[:999]),
        ("weights.safetensors", lambda text: text.replace(b"returns", b"results")),
        ("weights.safetensors", lambda text: text[:-4] + np.float32("nan").tobytes()),
    ],
)
def test_corrupt_run_is_skipped_with_warning(run, name, corrupt_bytes):
    for directory in ("runs/valid", "runs/corrupt"):
        shutil.copytree(run.directory, directory)
    path = Path("runs/corrupt", name)
    path.write_bytes(corrupt_bytes(path.read_bytes()))
    with pytest.warns(UserWarning, match="Skipped a run: runs/corrupt"):
        assert select_best_run(load_run_policies(PROBLEM)).directory == Path("runs/valid")
    with pytest.raises(ahtenv.InputError, match="runs/corrupt"):
        make_policy(path.parent, PROBLEM)


@pytest.mark.parametrize("corrupt_part", ["metadata", "arrays"])
def test_corrupt_checkpoint_raises_input_error(corrupt_part):
    run = Run(Path(shutil.copytree(GOLDEN / "unfinished-dqn-run-v1", "run")))
    TensorFile.read_file(run.checkpoint)._replace(**{corrupt_part: {}}).write_file(run.checkpoint)
    with pytest.raises(ahtenv.InputError, match=r"checkpoint\.safetensors"):
        train(run.problem, out=run.directory, resume=True)


@pytest.mark.parametrize(
    "name", ["problem.json", "run.json", "checkpoint.safetensors", "weights.safetensors", "model.zip"]
)
def test_training_recovers_from_full_disk(name, monkeypatch):
    replace = Path.replace

    def fail_on_name(self, target):
        if target.name == name:
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(self, target)

    with monkeypatch.context() as patch, pytest.raises(OSError, match=f"No space.*{name}"):
        patch.setattr(Path, "replace", fail_on_name)
        train(PROBLEM, out="run", settings=SETTINGS)
    assert train(PROBLEM, out="run", settings=SETTINGS, resume=not name.endswith(".json")).is_finished


@pytest.mark.parametrize("agent", ["dqn", "sb3-dqn"])
def test_global_random_states_are_preserved(agent):
    def get_states():
        return random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()  # noqa: NPY002

    expected = get_states()
    run = train(PROBLEM, agent, settings=SETTINGS)
    evaluate(PROBLEM, [run.directory, f"{run.zip}:trust=true", "ope"], 2)
    np.testing.assert_equal(get_states(), expected)


def test_sb3_learn_error_suggests_resume(run):
    with pytest.raises(RuntimeError, match="--resume"):
        DQN.load(run.zip, gym.make("AHT-v0", horizon=4)).learn(300)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("trace", [partial(torch.onnx.export, f="q.onnx", dynamo=False), torch.export.export])
def test_q_network_rejects_tracing(run, trace):
    observations = torch.from_numpy(PROBLEM.encoder.encode(PROBLEM.start()))
    with pytest.raises(RuntimeError, match="cannot be traced"):
        trace(DQN.load(run.zip).q_net, (observations,))


@pytest.mark.filterwarnings("ignore:html5lib")
def test_hparams_show_settings_and_score_of_every_run():
    trained = [
        train(PROBLEM, "dqn", settings=SETTINGS),
        train(ahtenv.make_problem("AHTStopping-v0", max_steps=4), "sb3-dqn", settings=SETTINGS),
    ]
    multiplexer = EventMultiplexer().AddRunsFromDirectory("runs").Reload()
    routes = HParamsPlugin(TBContext(data_provider=MultiplexerDataProvider(multiplexer, "runs"))).get_plugin_apps()
    experiment = json.loads(Client(routes["/experiment"]).post(data="{}").data)
    request = {"allowedStatuses": ["STATUS_UNKNOWN", "STATUS_SUCCESS"], "sliceSize": 9}
    groups = json.loads(Client(routes["/session_groups"]).post(json=request).data)["sessionGroups"]
    for run in trained:
        assert {column["name"] for column in experiment["hparamInfos"]} > run.record["settings"].keys()
        (group,) = (group for group in groups if group["name"] == run.directory.name)
        scores = [
            metric["value"]
            for metric in group["metricValues"]
            if metric["name"]["tag"] == get_score_tag(run.problem) and not metric["name"].get("group")
        ]
        assert scores == pytest.approx([TensorFile.read_file(run.weights).metadata["score"]])
