import io
import json
import shlex
import shutil
import sys
import unicodedata

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageEnhance

import losswright
from losswright.cli import main
from losswright.encoders import Checkpoint, checkpoint, encode_images
from losswright.errors import InputError
from losswright.options import TrainingOptions
from losswright.progress import Progress
from losswright.tables import prepare, prepare_test
from losswright.training.splitter import Splitter
from tests.pretrained import saved, scene, tiny_vision_model

QUICK = "--folds 2 --repeats 1 --epochs 15 --losses cb1 --jobs 1 --no-references"


def tinted(seed):
    """Red for an even seed, and blue for an odd one."""
    picture = scene(seed)
    return Image.blend(picture, Image.new("RGB", picture.size, "blue" if seed % 2 else "red"), 0.6)


@pytest.fixture
def table(tmp_path):
    """A file whose paths start at its own folder, which is not the working directory."""
    paths = [f"pictures/{row}.png" for row in range(30)]
    for row, path in enumerate(paths):
        saved(tinted(row), tmp_path / "data" / path)

    def write(**changes):
        frame = pd.DataFrame({"photo": paths, "colour": ["red", "blue"] * 15})
        for name, cells in changes.items():
            frame.loc[list(cells), name] = list(cells.values())
        frame.to_csv(tmp_path / "data/table.csv", index=False)
        return tmp_path / "data/table.csv"

    return write


@pytest.fixture
def prepared(tiny):
    return lambda X, target="colour", progress=None, **options: prepare(
        X,
        target=target,
        detect=True,
        progress=progress,
        options=TrainingOptions(image_encoder=tiny, **options),
    )


def test_a_folder_is_compared_and_another_is_predicted(tmp_path, monkeypatch, capsys, tiny):
    def run(line):
        monkeypatch.setattr(sys, "argv", ["losswright", *shlex.split(line)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    for seed in range(40):
        saved(tinted(seed), tmp_path / "photos" / ("red", "blue")[seed % 2] / f"{seed}.JPG", format="JPEG")
    for seed in (102, 1001):
        saved(tinted(seed), tmp_path / "new" / f"{seed}.webp")
    status, out, err = run(f"compare photos --image-encoder {tiny} --json {QUICK}")
    assert status == 0 and json.loads(out)["features"]["image"] == ["image"] and "Found 40 pictures" in err
    status, out, err = run("predict losswright-results new --device cpu")
    assert "Encoding pictures: 2 " in err
    predictions = pd.read_csv(io.StringIO(out))[["image", "prediction"]]
    assert predictions.to_numpy().tolist() == [["102.webp", "red"], ["1001.webp", "blue"]]
    assert run("predict losswright-results new/1001.webp")[1].splitlines()[1].startswith("1001.webp,blue")
    status, _, err = run("predict losswright-results new --device gpu")
    assert status == 2 and "--device must be" in err


def test_paths_start_at_the_tables_folder(table, prepared, tiny):
    data = prepared(path := table())
    paths = [path.parent / f"pictures/{row}.png" for row in range(30)]
    assert_array_equal(data.features, encode_images(paths, Checkpoint.find(tiny)))
    assert data.content["photo"].tolist() == list(map(str, paths))
    assert str(path.parent) not in json.dumps(data.inputs.to_dict())
    assert [(column.holds, span) for column, span in data.inputs.blocks] == [("vector", slice(0, 32))]


def test_paths_from_another_system(table, prepared):
    clean = prepared(path := table()).features
    (path.parent / "pictures/1.png").rename(path.parent / unicodedata.normalize("NFD", "pictures/é.png"))
    changed = table(photo={0: "pictures\\0.png", 1: "pictures/é.png", 2: str(path.parent / "pictures/2.png")})
    assert_array_equal(prepared(changed).features, clean)


def test_missing_broken_and_absent_pictures_are_named(table, prepared):
    data = prepared(path := table(photo={4: None}, colour={1: None}))
    assert np.isnan(data.features[3]).all() and "'photo' is empty in 1 row (5)" in " ".join(data.notes)
    with pytest.raises(InputError, match=r"pictures/gone\.png is missing"):
        prepared(table(photo={7: "pictures/gone.png"}))
    (path.parent / "pictures/0.png").write_text("<html>")
    with pytest.raises(InputError, match=r"pictures/0\.png is not a JPEG"):
        prepared(table())


def test_names_of_files_that_are_not_here_are_no_feature():
    names = [f"scan{row}.png" for row in range(12)]
    frame = pd.DataFrame({"file": names, "link": [f"https://a.invalid/{name}" for name in names]})
    dropped = prepare(frame.assign(size=np.arange(12) / 7), target=[0, 1] * 6).encoder.dropped
    assert "no such pictures" in dropped["file"] and "never fetched" in dropped["link"]
    with pytest.raises(InputError, match="no column of pictures was found"):
        prepare(
            frame.assign(size=np.arange(12) / 7),
            target=[0, 1] * 6,
            options=TrainingOptions(image_encoder="a"),
        )


def test_near_copies_stay_together_and_are_found_in_a_test_set(table, prepared):
    folder = table().parent
    saved(ImageEnhance.Brightness(tinted(0).resize((60, 40))).enhance(0.9), folder / "small.jpg")
    data = prepared(table(photo={10: "small.jpg", 13: "pictures/3.png"}))
    groups = Splitter.of(data).groups
    assert groups[0] == groups[10] and groups[3] == groups[13] and len(set(groups)) == 28

    saved(tinted(2).resize((60, 40)), folder.parent / "test/red/copy.jpg")
    saved(tinted(99), folder.parent / "test/blue/new.jpg")
    codes = prepare_test(folder.parent / "test", data).near_copies
    assert np.isin(codes[30:], codes[:30]).tolist() == [False, True]


@pytest.mark.parametrize("classes", [("NA", "None"), ("01", "1"), ("a b", "=c")])
def test_any_subfolders_name_is_a_class(tmp_path, prepared, classes):
    for seed in range(12):
        saved(tinted(seed), tmp_path / classes[seed % 2] / f"{seed}.png")
    data = prepared(tmp_path, "label")
    assert sorted(data.target.labels) == sorted(classes) and len(data.y) == 12


def test_progress_counts_each_new_picture_once(tmp_path, monkeypatch, table, prepared):
    class Told(Progress):
        def __init__(self):
            self.work = {}

        def announce(self, title):
            self.title = title

        def advance(self, work):
            self.work[self.title] = self.work.get(self.title, 0) + work

    monkeypatch.setenv("LOSSWRIGHT_CACHE", str(tmp_path / "cache"))
    for expected in ({"Encoding pictures": 29, "Reading pictures": 29}, {}):
        prepared(table(photo={5: "pictures/3.png"}), progress=(told := Told()))
        assert told.work == expected


def test_an_estimator_finds_its_encoder_again_or_says_why_not(tmp_path, monkeypatch):
    paths, encoder = [saved(tinted(seed), tmp_path / f"{seed}.png") for seed in range(12)], tmp_path / "model"
    tiny_vision_model(encoder)
    fitted = losswright.NeuralClassifier(image_encoder=encoder, networks=1, epochs=2).fit(paths, [0, 1] * 6)
    fitted.save(tmp_path / "model.safetensors")
    loaded, expected = losswright.load_model(tmp_path / "model.safetensors"), fitted.predict_proba(paths)
    assert loaded.image_encoder == str(encoder)

    (tmp_path / "elsewhere").mkdir()
    shutil.move(encoder, tmp_path / "elsewhere")
    with pytest.raises(InputError, match="that folder is gone"):
        loaded.predict(paths)
    monkeypatch.chdir(tmp_path / "elsewhere")
    assert_array_equal(loaded.predict_proba(paths), expected)


def test_without_the_extra_the_message_installs_it(monkeypatch, table):
    monkeypatch.setattr(checkpoint, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r'pip install "\.\[encoders\]"'):
        prepare(table(), target="colour")


def test_a_model_of_a_table_refuses_a_folder(table):
    data = prepare({"size": np.arange(12) / 7}, target=[0, 1] * 6)
    with pytest.raises(InputError, match="needs one with 'size'"):
        prepare_test(table().parent, data)


def test_pictures_and_vectors_are_views(table, tiny):
    frame = pd.read_csv(path := table())
    frame["tint"] = list(np.random.default_rng(0).normal(size=(30, 3)))
    frame.to_parquet(path.with_suffix(".parquet"))
    options = {"views": ["photo", "tint"], "folds": 2, "epochs": 1, "n_components": 1, "jobs": 1}
    inputs = losswright.correlate(
        path.with_suffix(".parquet"), image_encoder=tiny, **options
    ).model.model_.inputs
    assert [(column.kind, span) for column, span in inputs.blocks] == [
        ("image", slice(0, 32)),
        ("vector", slice(32, 35)),
    ]
