"""The audit's page shows the doubted pictures themselves, offline and on a phone."""

import numpy as np
from PIL import Image

from losswright import audit
from tests.pretrained import saved, tiny_vision_model
from tests.report.test_browser import OVERFLOW, browser, tab  # noqa: F401


def test_a_misfiled_picture_is_shown(tmp_path, tab):  # noqa: F811
    random = np.random.default_rng(0)
    for number in range(60):
        blots = random.integers(0, 120, (4, 4, 3), dtype=np.uint8)
        blots[..., number % 2] += 130
        folder = ["red", "green & blue"][(number + (number < 4)) % 2]
        saved(Image.fromarray(blots).resize((48, 32)), tmp_path / "pictures" / folder / f"{number}.png")
    encoder = tiny_vision_model(tmp_path / "encoder")
    found = audit(tmp_path / "pictures", image_encoder=encoder, epochs=1, jobs=1, out=tmp_path / "out")
    doubted = found.tables["review"].query("picked == 'doubted'")["image"]
    assert sorted(path.rpartition("/")[2] for path in doubted) == ["0.png", "1.png", "2.png", "3.png"]

    tab.set_viewport_size({"width": 360, "height": 800})
    tab.goto((found.folder / "report.html").as_uri())
    assert tab.evaluate("[...document.images].map(each => each.naturalWidth)") == [48] * 4
    assert tab.evaluate(OVERFLOW) == 0
