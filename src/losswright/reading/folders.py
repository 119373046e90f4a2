"""A folder of pictures as a table: each picture's path, and the subfolder that it is in."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from losswright.errors import InputError
from losswright.phrases import counted, listed
from losswright.reading import limits
from losswright.reading.columns import TEXT
from losswright.reading.layout import Form, Layout, Table, Template

IMAGE, LABEL = "image", "label"
PICTURE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".avif")
_SYSTEM_NAMES = {"__macosx", "@eadir", "thumbs.db", "desktop.ini"}
_SPLIT_NAME = re.compile(r"(?i)(^|[\W_])(train(ing)?|test(ing)?|val(id|idation)?)([\W_]?(set|data|images))?$")


def is_folder(path: str | os.PathLike[str]) -> bool:
    return os.path.isdir(os.path.expanduser(path))  # noqa: PTH111, PTH112 (Path raises on an odd name)


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES


def read_folder(folder: Path, like: Template | None, targets: tuple[str, ...]) -> Table:
    """The pictures at any depth, in the order of their names. One outside any subfolder has no label."""
    if like and (len(like.features) > 1 or not like.pictures):
        raise InputError(f"{folder} is no table, and the model needs one with {listed(like.features)}.")
    image, label = (like.pictures[0], (*like.layout.targets, LABEL)[0]) if like else (IMAGE, LABEL)
    if not is_folder(folder):  # one picture
        return _listing({image: [folder.name]}, folder.parent, [])
    try:
        files = [path.relative_to(folder) for path in _files(folder, frozenset())]
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None
    pictures = [path for path in files if is_picture(path)]
    others = [path.as_posix() for path in files if not is_picture(path)]
    if not pictures:
        found = f" It has {listed(others, most=3)}." if others else ""
        raise InputError(
            f"Cannot read {folder}: it is a folder with no pictures ({', '.join(PICTURE_SUFFIXES)}).{found}"
        )
    limits.check_size(str(folder), len(pictures), 2)
    paths = [path.as_posix() for path in pictures]
    if garbled := [path for path in paths if re.search("[\ud800-\udfff]", path)]:
        raise InputError(
            f"In {folder}, the names {listed(garbled, most=3)} are not valid Unicode. Rename them."
        )
    labels = [path.parts[0] if len(path.parts) > 1 else None for path in pictures]
    classes = list(dict.fromkeys(filter(None, labels)))
    if targets and like is None:
        _check_classes(folder, classes)
    notes = [
        f"Found {counted(len(pictures), 'picture')} in {folder}, with {counted(len(classes), 'subfolder')}."
    ]
    if others:
        notes.append(f"Skipped {counted(len(others), 'file')} of other kinds: {listed(others, most=3)}.")
    return _listing({image: paths, label: labels} if classes else {image: paths}, folder, notes)


def _listing(columns: dict[str, Any], folder: Path, notes: list[str]) -> Table:
    layout = Layout({next(iter(columns)): Form("text")}, folder=str(folder.absolute()), is_listing=True)
    return Table(pd.DataFrame(columns, dtype=TEXT), layout, tuple(notes))


def _check_classes(folder: Path, classes: list[str]) -> None:
    splits = [name for name in classes if _SPLIT_NAME.search(name)]
    training = [name for name in splits if "train" in name.lower()]
    if training and len(splits) > 1:  # alone, "train" may be a vehicle
        raise InputError(
            f"The subfolders {listed(splits)} of {folder} look like parts of a split, not classes. "
            f"Give {folder / training[0]}, and another part as --test."
        )
    if len(classes) < 2:
        raise InputError(
            f"{folder} needs a subfolder of pictures for each class, and has {len(classes) or 'none'}. "
            "For other labels, give a table with a column of paths."
        )


def _files(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    above |= {folder.resolve()}
    for path in sorted(folder.iterdir(), key=_natural_order):
        if path.name.startswith(".") or path.name.lower() in _SYSTEM_NAMES:
            continue
        if not path.is_dir():
            yield path
        elif path.resolve() not in above:  # a link can lead back up
            yield from _files(path, above)


def _natural_order(path: Path) -> tuple[str, str]:
    """2.png before 10.png."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name.casefold()), path.name
