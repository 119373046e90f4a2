"""The command where the system gets in its way."""

import os
import subprocess
import sys

import pytest

import losswright as lw
from losswright.api.arguments import repeating
from losswright.cli import main
from losswright.options import CorrelateOptions
from tests import made_up


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("surroundings"), made_up.table()
    table.to_csv(folder / "table.csv", index=False)
    lw.NeuralClassifier(networks=1, epochs=1).fit(table.iloc[:, :-1], table["label"]).save(folder / "model")
    return folder


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")  # noqa: PTH110
@pytest.mark.parametrize(
    ("redirect", "message"), [(">/dev/full", "No space left"), (">&-", "output is closed")]
)
def test_output_that_cannot_be_written_is_one_message(folder, redirect, message):
    line = f'"{sys.executable}" -m losswright predict model table.csv {redirect}'
    done = subprocess.run(line, shell=True, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 2 and message in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compare", "table.csv", "--target", "label", "--out", "x" * 300], "too long"),
        (["predict", "model", "table.csv", "--out", "x" * 300], "too long"),
        (["predict", "x" * 300, "table.csv"], "too long"),
        (["compare", "table.csv", "--target", "label", "--hidden", "100000000000"], "Lower --hidden"),
        (["compare", "table.csv", "--target", "label", "--source", "colour", "--source", "mass"], "--source"),
    ],
)
def test_an_absurd_argument_is_one_message(folder, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "argv", ["losswright", *arguments])
    with pytest.raises(SystemExit, match="2"):
        main()
    assert message in capsys.readouterr().err


def test_on_windows_a_view_is_not_matched_against_files(folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "argv", ["losswright", "correlate", "table.csv", "--view", "t*", "--view", "m*"])
    seen = []
    monkeypatch.setattr(
        "losswright.api.correlate.correlate", lambda *_, views, **__: sys.exit(seen.extend(views))
    )
    # Only typer is told: pathlib would try to make Windows paths.
    for module in [module for name, module in sys.modules.items() if name in ("typer.core", "click.core")]:
        monkeypatch.setattr(module, "os", type("Windows", (), {**vars(os), "name": "nt"}))
    with pytest.raises(SystemExit):
        main()
    assert seen == ["t*", "m*"]


def test_on_windows_the_saved_command_has_windows_quotes(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    command = repeating("correlate", [r"C:\my data\mice.csv"], [], CorrelateOptions(views=("gene_*",)))
    assert command == r'losswright correlate "C:\my data\mice.csv" --view gene_*'
