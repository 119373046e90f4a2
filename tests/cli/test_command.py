import io
import json
import shlex
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

from losswright.cli import main
from tests import made_up

QUICK = "--folds 3 --repeats 1 --epochs 8 --hidden 8 --learning-rates 0.03 --jobs 1 --no-references"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    made_up.table().to_csv("table.csv", index=False)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["losswright", *shlex.split(line)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, *capsys.readouterr()

    return run


def test_compare_then_predict_then_report(run, tmp_path):
    status, out, err = run(
        f"compare table.csv --target LABEL --losses cb1,cb3 --drop mass,depth --json {QUICK}"
    )
    summary, folder = json.loads(out), tmp_path / "losswright-results"
    assert status == 0 and "Training 9 networks" in err and "is classification" in err
    assert summary == json.loads((folder / "summary.json").read_text())
    assert summary["features"]["numeric"] == ["height", "width"]
    assert len(pd.read_csv(folder / "scores.csv")) == 9
    assert (
        "already holds this very study" in run(summary["command"].removeprefix("losswright") + " --jobs 1")[2]
    )

    unseen = made_up.table(seed=1)
    unseen[["colour", "width", "height"]].to_csv("new.csv", sep=";", decimal=",", index=False)
    predicted = pd.read_csv(io.StringIO(run("predict losswright-results/model.safetensors new.csv")[1]))
    assert list(predicted) == ["prediction", "probability_a", "probability_b", "probability_c"]
    assert (predicted["prediction"] == unseen["label"]).mean() > 0.65

    before = (tmp_path / "new.csv").read_bytes()
    assert run("predict losswright-results new.csv --out new.csv")[0] == 2
    assert (tmp_path / "new.csv").read_bytes() == before
    assert run("predict losswright-results new.csv --out made.csv")[0] == 0
    pd.testing.assert_frame_equal(pd.read_csv("made.csv"), predicted)

    page = (folder / "report.html").read_text()
    (folder / "report.html").unlink()
    assert run("report losswright-results")[0] == 0 and (folder / "report.html").read_text() == page
    (folder / "details.json").write_text("{}")
    assert run("report losswright-results")[0] == 2 and (folder / "report.html").read_text() == page


def test_the_demo_prints_a_ranked_table_and_a_verdict(run):
    status, out, _ = run(f"compare --demo --losses cb2 {QUICK}")
    assert status == 0 and "569 rows" in out and "95% interval" in out and "ce *" in out


def test_users_text_stays_text(run, tmp_path):
    frame = made_up.table().assign(who=["[bold]x[/red]", "\x1b[2Jy"] * 60)
    frame["label"] = frame["label"].replace({"a": "=1+1", "b": "@x"})
    frame.to_parquet("odd.parquet")
    status, out, err = run(f"compare odd.parquet --target label --source who --losses lap --out o {QUICK}")
    assert status == 0 and "[bold]x[/red]" in out and "\x1b" not in out + err
    for text in (tmp_path / "o" / "predictions.csv").read_text(), run("predict o odd.parquet")[1]:
        assert set(pd.read_csv(io.StringIO(text))["prediction"]) == {"'=1+1", "'@x", "c"}


def test_correlate_on_files_then_embed_one_view(run, tmp_path):
    first, second = made_up.views()
    np.save("left.npy", first)
    pd.DataFrame(second, columns=["u", "v"]).to_csv("right.csv", index=False)
    status, out, _ = run("correlate left.npy right.csv --components 2 --folds 2 --epochs 5 --jobs 1 --out o")
    assert status == 0 and "linear-cca" in out and "chance" in out
    saved = pd.read_csv(tmp_path / "o" / "embeddings.csv")
    for file, columns in ("left.npy", ["left_1", "left_2"]), ("right.csv", ["right_1", "right_2"]):
        pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(run(f"predict o {file}")[1])), saved[columns])


def test_losses_lists_the_recipes(run):
    assert "label-diversity" in run("losses")[1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare", "--demo"),
        ("compare table.csv", "--target"),
        ("compare table.csv --target lable", "Did you mean 'label'"),
        ("compare absent.csv --target label", "absent.csv"),
        ("compare table.csv --target label --hidden big", "--hidden takes numbers"),
        ("compare table.csv --target label --task ordinal", "--order"),
        ("compare table.csv --target label --fold 3", "--folds"),
        ("predict table.csv table.csv", "damaged"),
        ("report .", "no finished study"),
        ("correlate absent.npy table.csv", "absent.npy"),
    ],
)
def test_a_mistake_is_one_message_and_status_2(run, tmp_path, line, message):
    status, out, err = run(line)
    assert (status, out) == (2, "") and message in err and "Traceback" not in err
    assert [path.name for path in tmp_path.iterdir()] == ["table.csv"]


def modules_after(code):
    script = f"import sys\ntry:\n    {code}\nfinally:\n    print(*sys.modules, file=sys.stderr)"
    return set(
        subprocess.run(
            [sys.executable, "-c", script], capture_output=True, text=True, check=True
        ).stderr.split()
    )


def test_help_loads_no_torch_and_the_losses_load_nothing_else():
    helping = modules_after("sys.argv[1:] = ['compare', '--help']; from losswright.cli import main; main()")
    assert "typer" in helping and not helping & {"torch", "numpy", "pandas"}
    losses = modules_after("from losswright import CB1Loss, LAPLoss, DCCALoss, functional")
    assert "torch" in losses and not losses & {"pandas", "sklearn", "scipy", "matplotlib"}


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_after_ctrl_c_or_a_kill_the_same_command_goes_on(run, tmp_path, stop, status):
    line = f"compare table.csv --target label --json {QUICK} --epochs 150 --patience 0"
    process = subprocess.Popen(
        [sys.executable, "-m", "losswright", *line.split()],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not list(tmp_path.glob("losswright-results/.stacks/*.pt")) and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(stop)
    assert "Traceback" not in process.communicate()[1] and process.returncode == status
    _, resumed, err = run(line)
    assert "Going on from" in err
    assert json.loads(resumed) == json.loads(run(f"{line} --out fresh")[1])


def test_matrices_go_to_their_own_tower_or_are_refused(run, tmp_path):
    first, second = made_up.views()
    for name, matrix in {"e.v1": first[:, :2], "e.v2": second, "other": second, "wide": first}.items():
        np.save(f"{name}.npy", matrix)
    run("correlate e.v1.npy e.v2.npy --components 1 --folds 2 --epochs 2 --jobs 1 --out o")
    embedded = pd.read_csv(io.StringIO(run("predict o e.v2.npy")[1]))
    pd.testing.assert_frame_equal(embedded, pd.read_csv(tmp_path / "o" / "embeddings.csv")[["e.v2_1"]])
    assert (
        "Name the file after" in run("predict o other.npy")[2] and "3 columns" in run("predict o wide.npy")[2]
    )
