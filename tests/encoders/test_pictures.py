import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from losswright.encoders import image_copies
from losswright.encoders.pictures import load_picture
from losswright.errors import InputError
from tests.pretrained import saved, scene

COLOUR = scene(0)
GREY = np.arange(256, dtype=np.uint8).reshape(16, 16)


def pixels(path):
    return np.asarray(load_picture(path, 224)).astype(int)


@pytest.mark.parametrize("name", ["a.png", "a.BMP", "a.tif", "a.WebP", "a.JPG"])
def test_formats(tmp_path, name):
    path = saved(COLOUR, tmp_path / name, **({} if "tif" in name else {"quality": 98, "subsampling": 0}))
    assert np.abs(pixels(path) - np.asarray(COLOUR)).mean() < 3


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("8.png", GREY),
        ("16.png", GREY.astype(np.uint16) * 257),
        ("16.tif", (GREY.astype(np.uint16) * 257).astype(">u2")),
        ("12.png", np.rint(GREY * (4095 / 255)).astype(np.uint16)),
        ("float.tif", GREY / np.float32(255)),
        ("signed.tif", GREY.astype(np.int32) * 8 - 1024),
    ],
)
def test_greys_of_any_depth(tmp_path, name, values):
    np.testing.assert_array_equal(
        pixels(saved(Image.fromarray(values), tmp_path / name)), np.dstack([GREY] * 3)
    )


def test_palette_and_cmyk(tmp_path):
    few = COLOUR.quantize(16)
    np.testing.assert_array_equal(pixels(saved(few, tmp_path / "a.png")), few.convert("RGB"))
    np.testing.assert_array_equal(pixels(saved(COLOUR.convert("CMYK"), tmp_path / "a.tif")), COLOUR)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_a_black_drawing_on_nothing_stays_visible(tmp_path, mode):
    drawing = np.zeros((8, 8, 4), np.uint8)
    drawing[2:5, :, 3] = 255
    path = saved(Image.fromarray(drawing).convert(mode), tmp_path / "a.png")
    np.testing.assert_array_equal(pixels(path)[..., 0], 255 - drawing[..., 3])


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp"])
def test_exif_rotation(tmp_path, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = saved(COLOUR.transpose(Image.Transpose.ROTATE_90), tmp_path / name, exif=exif)
    assert np.abs(pixels(path) - np.asarray(COLOUR)).mean() < 6


def test_large_pictures_and_thin_strips_come_small(tmp_path):
    assert load_picture(saved(scene(0, (2400, 1600)), tmp_path / "a.jpg"), 200).size == (300, 200)
    assert load_picture(saved(scene(0, (2, 50_000)), tmp_path / "a.png"), 200).size == (2, 32)


@pytest.mark.parametrize("side", [12_000, 100_000])
def test_a_huge_picture_is_refused_by_its_header(tmp_path, side):
    content = saved(COLOUR, tmp_path / "huge.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    (tmp_path / "huge.png").write_bytes(
        content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]
    )
    with pytest.raises(InputError, match=r"huge\.png has more than the limit"):
        image_copies([tmp_path / "huge.png"])


def test_every_broken_or_missing_picture_is_named(tmp_path):
    paths = [saved(scene(seed), tmp_path / f"{seed}.jpg") for seed in range(70)]
    paths[1].write_bytes(paths[1].read_bytes()[:-300])
    paths[69].write_text("<html>Not found</html>")
    with pytest.raises(InputError, match=r"2 pictures: .*1\.jpg is damaged .*69\.jpg is not a JPEG"):
        image_copies(paths)
    with pytest.raises(InputError, match=r"2 pictures: .*gone\.jpg is missing; .* is not a file"):
        image_copies([paths[0], tmp_path / "gone.jpg", tmp_path])
