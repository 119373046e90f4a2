"""Studies survive interruptions, never reuse or overwrite what is not theirs, and do not depend on workers."""

import os
import shutil
import time
from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest

import losswright as lw
from losswright.errors import Interrupted
from losswright.progress import Progress
from losswright.running.folder import FirstFree
from losswright.running.workers import Workers
from losswright.training import plan
from tests import made_up

SETTINGS = made_up.ALONE | {"losses": ["cb2", "cb3"]}
X, y = made_up.rows("classification")


class Listener(Progress):
    def __init__(self, stop_after=None):
        self.notes, self.stacks, self.stop_after = [], 0, stop_after

    def note(self, text):
        self.notes.append(text)

    def advance(self, work):
        self.stacks += 1
        if self.stacks == self.stop_after:
            raise KeyboardInterrupt


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def scores():
    return lw.compare(X, y, **SETTINGS).scores


@pytest.fixture
def interrupted(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        lw.compare(X, y, out=tmp_path, progress=Listener(stop_after=2), **SETTINGS)
    return tmp_path


@pytest.mark.parametrize("torn", [False, True])
def test_an_interrupted_study_goes_on_to_the_same_scores(interrupted, scores, torn):
    if torn:
        next((interrupted / ".stacks").iterdir()).write_bytes(b"half a fi")
    listener = Listener()
    study = lw.compare(X, y, out=interrupted, progress=listener, **SETTINGS)
    assert f"Going on from {3 if torn else 6} finished networks." in listener.notes
    pd.testing.assert_frame_equal(study.scores, scores, check_exact=True)
    assert not (interrupted / ".stacks").exists()


@pytest.mark.parametrize(
    "change", [{"X": X + (np.arange(4) == 3) * 1e-6}, {"y": y[::-1]}, {"seed": 1}, {"epochs": 9}]
)
def test_changed_data_or_settings_neither_reuse_nor_overwrite(interrupted, change):
    before = contents(interrupted)
    with pytest.raises(lw.InputError, match="holds another study"):
        lw.compare(**{"X": X, "y": y, **SETTINGS, **change}, out=interrupted)
    assert contents(interrupted) == before


def test_a_finished_study_is_shown_again_and_another_gets_the_next_default_folder(tmp_path):
    out, listener = FirstFree(tmp_path / "results"), Listener()
    first = lw.compare(X, y, out=out, **SETTINGS)
    before = contents(first.folder)
    again = lw.compare(X, y, out=out, progress=listener, **SETTINGS)
    assert (again.summary, listener.stacks) == (first.summary, 0)
    assert again.model.predict(X).tolist() == first.model.predict(X).tolist()
    other = lw.compare(X, y, out=out, seed=1, **SETTINGS)
    assert other.folder.name == "results-2"
    with pytest.raises(lw.InputError, match="another study"):
        other.save(first.folder)
    assert contents(first.folder) == before


@pytest.mark.parametrize(
    ("out", "message"),
    [(".", "already holds a scores.csv"), ("scores.csv", "is a file"), ("scores.csv/x", "Cannot write")],
)
def test_a_folder_that_will_not_do_is_found_before_training(tmp_path, out, message):
    (tmp_path / "scores.csv").write_text("mine")
    listener = Listener()
    with pytest.raises(lw.InputError, match=message):
        lw.compare(X, y, out=tmp_path / out, progress=listener, **SETTINGS)
    assert listener.stacks == 0 and list(contents(tmp_path).values()) == [b"mine"]


def test_a_time_limit_leaves_every_loss_the_same_splits(monkeypatch):
    class Clock(Listener):
        def advance(self, work):
            self.stacks += 1
            if self.stacks == 7:  # two blocks of splits are done, and the baseline's third
                monkeypatch.setattr(time, "time", lambda real=time.time: real() + 1e6)

    study = lw.compare(X, y, time_limit=1e5, progress=Clock(), **SETTINGS | {"folds": 10})
    assert study.scores.groupby("loss")["fold"].apply(list).to_dict() == {
        loss: [1, 2, 3, 4, 5] for loss in ("ce", "cb2", "cb3")
    }
    assert any("allowed 5 of 10 splits" in note for note in study.summary["notes"])


def test_no_time_at_all_still_gives_a_result_that_says_so():
    study = lw.compare(X, y, time_limit=0, robustness=True, **SETTINGS)
    notes = " ".join(study.summary["notes"])
    assert (
        len(study.scores) == 6
        and "stopped ce, cb2, cb3 early" in notes
        and "no room for the robustness" in notes
    )


def test_two_workers_give_the_scores_of_one_and_a_dead_one_is_named(scores, monkeypatch):
    pd.testing.assert_frame_equal(lw.compare(X, y, **SETTINGS | {"jobs": 2}).scores, scores, check_exact=True)
    monkeypatch.setattr(plan, "fit_trials", lambda *_, **__: os._exit(1))
    with pytest.raises(Interrupted, match="worker process died"):
        lw.compare(X, y, **SETTINGS | {"jobs": 2})


def test_the_active_joblib_backend_is_used(scores):
    class Counting(joblib.parallel.ThreadingBackend):
        calls = 0

        def submit(self, *arguments, **keywords):
            Counting.calls += 1
            return super().submit(*arguments, **keywords)

    with joblib.parallel_config(Counting(), n_jobs=2):
        study = lw.compare(X, y, **SETTINGS | {"jobs": None})
    assert Counting.calls == 3 + 1  # a stack for each loss, then the model to save
    pd.testing.assert_frame_equal(study.scores, scores, check_exact=True)


def test_a_stack_that_outran_its_share_is_trained_in_full_while_time_is_left(monkeypatch):
    real = Workers.run

    def with_no_share(self, jobs):
        return real(self, [replace(job, allowance=0) if job.allowance < np.inf else job for job in jobs])

    monkeypatch.setattr(Workers, "run", with_no_share)
    settings = SETTINGS | {"folds": 2}
    limited = lw.compare(X, y, time_limit=1e5, **settings)
    monkeypatch.undo()
    pd.testing.assert_frame_equal(limited.scores, lw.compare(X, y, **settings).scores)


def test_a_study_can_be_saved_again_and_keeps_codes_as_written(tmp_path):
    study = lw.compare(X, np.where(y == "c", "001", "002"), **SETTINGS)
    for name in "aba":
        study.save(tmp_path / name)
    shutil.rmtree(tmp_path / "a")
    study.save(tmp_path / "a")
    assert set(lw.Study.load(tmp_path / "a").predictions["label"]) == {"001", "002"}
