"""Picture files as upright 8-bit RGB, whatever way they were saved."""

import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps, UnidentifiedImageError

from losswright.encoders.cache import file_hash
from losswright.errors import InputError
from losswright.phrases import counted

MAX_PIXELS = 120_000_000
# Pillow knows many more, some of which it hands to other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF")
# Encoders scale the short side up to their own size, which would make a thin strip enormous.
_MAX_ASPECT = 16
_WHITES = (1, 255, 4095, 65535)
_MAX_THREADS = 8
_MOST_NAMED = 10


def load_picture(path: Path, side: int) -> Image.Image:
    """The picture on a white ground. A large one is shrunk, but its short side stays at least `side`."""
    try:
        with Image.open(path, formats=_FORMATS) as stored:
            if stored.width * stored.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            stored.draft(None, (side, side))
            picture = _rgb(ImageOps.exif_transpose(stored))
    except Image.DecompressionBombError:
        raise InputError(f"{path} has more than the limit of {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise InputError(f"{path} is not a JPEG, PNG, WebP, TIFF, BMP, GIF or AVIF picture") from None
    except Exception as error:  # each of Pillow's decoders fails in its own way
        raise InputError(f"{path} is damaged ({error})") from error
    short = min(picture.size)
    left, top = (max(0, length - _MAX_ASPECT * short) // 2 for length in picture.size)
    return picture.reduce(max(1, short // side), (left, top, picture.width - left, picture.height - top))


def load_batches(
    paths: Sequence[Path], positions: list[int], side: int, size: int
) -> Iterator[tuple[list[int], list[Image.Image]]]:
    """The pictures at `positions`, `size` at a time. If one is broken, the error names every other that is."""

    def attempt(position: int) -> Image.Image | str:
        try:
            return load_picture(paths[position], side)
        except InputError as error:
            return str(error)

    faults: list[str] = []
    with ThreadPoolExecutor(min(torch.get_num_threads(), _MAX_THREADS)) as threads:
        for start in range(0, len(positions), size):
            batch = positions[start : start + size]
            with warnings.catch_warnings(action="ignore"):  # of odd metadata, and of sizes within our limit
                loaded = list(threads.map(attempt, batch))
            faults += [each for each in loaded if isinstance(each, str)]
            if not faults:
                yield batch, [each for each in loaded if not isinstance(each, str)]
    _refuse(faults)


def file_hashes(paths: Sequence[Path]) -> list[bytes]:
    """A hash of each file's content. The error names the files that cannot be read."""
    hashes, faults = {}, []
    for path in dict.fromkeys(paths):
        try:
            if not path.is_file():
                faults.append(f"{path} is {'not a file' if path.exists() else 'missing'}")
                continue
            hashes[path] = file_hash(path)
        except OSError as error:
            faults.append(f"{path} cannot be opened ({error.strerror})")
    _refuse(faults)
    return [hashes[path] for path in paths]


def _refuse(faults: list[str]) -> None:
    if faults:
        more = [f"and {len(faults) - _MOST_NAMED:,} more"] if len(faults) > _MOST_NAMED else []
        named = "; ".join([*faults[:_MOST_NAMED], *more])
        raise InputError(f"Cannot use {counted(len(faults), 'picture')}: {named}.")


def _rgb(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith(("I", "F")):
        picture = _eight_bits(np.nan_to_num(np.asarray(picture, dtype=np.float32), posinf=0, neginf=0))
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture.convert("RGB")


def _eight_bits(values: np.ndarray) -> Image.Image:
    """Pillow would clip deep greys to white. Scanners keep 12 bits in 16, so the values say where white is."""
    low, high = min(0.0, float(values.min())), float(values.max())
    white = next((white for white in _WHITES if low == 0 and high <= white), high)
    return Image.fromarray(np.rint((values - low) * (255 / (white - low or 1))).astype(np.uint8))
