import pytest

from losswright.errors import InputError
from losswright.reading.folders import read_folder


def made(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def test_pictures_are_listed_in_order_and_strays_are_skipped(tmp_path):
    pictures = ["cat/2.JPG", "cat/10.webp", "cat/old/1.Tiff", "loose.png", "train/a.bmp"]
    strays = [
        ".DS_Store",
        "cat/._2.JPG",
        "cat/Thumbs.db",
        "__MACOSX/cat/2.JPG",
        ".trash/a.png",
        "cat/notes.txt",
    ]
    made(tmp_path, *pictures, *strays)
    (tmp_path / "cat/back").symlink_to(tmp_path)
    table = read_folder(tmp_path, None, "label")
    frame, notes = table.frame, table.notes
    assert frame["image"].tolist() == pictures
    assert frame["label"].fillna("").tolist() == ["cat", "cat", "cat", "", "train"]
    assert notes[1] == "Skipped 1 file of other kinds: 'cat/notes.txt'."


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a.csv"], "no pictures"),
        (["a.png", "b.png"], "a subfolder of pictures for each class"),
        (["train/cat/a.png", "test/cat/a.png"], "parts of a split"),
        (["seg_train/cat/a.png", "seg_test/cat/a.png", "seg_pred/a.png"], "parts of a split"),
    ],
)
def test_folders_without_classes(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        read_folder(made(tmp_path, *names), None, "label")
