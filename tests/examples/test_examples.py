"""Each example runs against its real framework, and shows what it says it does."""

import os
import re
import runpy
import socket
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch
from safetensors.torch import load_file

EXAMPLES = Path(__file__).parents[2] / "examples"


def figures_in(output):
    return {name: float(value) for name, value in re.findall(r"^([\w ]+): (-?[\d.]+)$", output, re.M)}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run an example and return the figures that it prints. In this process, since imports cost the most."""

    def run(name, *arguments, folder="."):
        (tmp_path / folder).mkdir(exist_ok=True)
        monkeypatch.chdir(tmp_path / folder)
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return figures_in(capsys.readouterr().out)

    with mock.patch.dict(os.environ, HF_HUB_OFFLINE="1"):
        yield run


def test_the_plain_loop_finds_wrong_labels_and_resumes_exactly(run, tmp_path):
    figures = run("plain_loop.py", folder="whole")
    assert figures["wrong labels among all rows"] < 0.15
    assert figures["wrong labels among the 100 most doubted"] > 0.9

    run("plain_loop.py", "--epochs", "12", folder="stopped")
    resumed = run("plain_loop.py", folder="stopped")
    assert [name for name in resumed if "epoch" in name] == [f"last loss of epoch {n}" for n in range(13, 17)]
    whole, stopped = (torch.load(tmp_path / folder / "checkpoint.pt") for folder in ("whole", "stopped"))
    for part in ("model", "criterion"):
        torch.testing.assert_close(stopped[part], whole[part], rtol=0, atol=0)


def test_two_ranks_learn_what_one_does(run):
    os.environ.update(OMP_NUM_THREADS="1")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    address = ["--master-addr", "127.0.0.1", "--master-port", free_port()]
    command = [*torchrun, *address, EXAMPLES / "with_torchrun.py"]
    two = figures_in(subprocess.check_output(command, text=True, timeout=600))
    assert two["deep correlation on test rows"] > two["linear correlation on test rows"] + 0.15

    os.environ.update(RANK="0", WORLD_SIZE="1", MASTER_ADDR="127.0.0.1", MASTER_PORT=free_port())
    assert two == pytest.approx(run("with_torchrun.py"), abs=0.002)


def test_lightning_pulls_the_classes_apart(run):
    figures = run("with_lightning.py")
    assert figures["accuracy at strength 10"] > 0.9
    assert figures["cosine between classes at strength 10"] < 0.2
    assert figures["cosine between classes at strength 0"] > 0.5


def test_skorch_predicts_grades_with_probabilities(run):
    figures = run("with_skorch.py")
    assert figures["error of the likeliest grade"] < figures["error of always guessing 5"] / 2
    assert figures["log loss"] < 1.6  # equal chances give log 10 = 2.3


def test_the_trainer_mutes_the_bad_source_and_resumes_exactly(run, tmp_path):
    figures = run("with_trainer.py", folder="whole")
    assert figures["weight of scraped"] < 0.1
    assert min(figures[f"weight of {source}"] for source in ("news", "books", "forum")) > 0.99
    assert figures["accuracy on test rows of news"] > 0.95
    assert figures["test loss"] == pytest.approx(figures["cross entropy"], abs=0.002)

    halfway = tmp_path / "whole/checkpoints/checkpoint-150"
    assert run("with_trainer.py", str(halfway), folder="resumed") == figures
    assert [path.name for path in (tmp_path / "resumed/checkpoints").iterdir()] == ["checkpoint-300"]
    whole, resumed = (
        load_file(tmp_path / folder / "checkpoints/checkpoint-300/model.safetensors")
        for folder in ("whole", "resumed")
    )
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)
