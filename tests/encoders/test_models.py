import json
import re

import numpy as np
import pytest
import torch

from losswright.encoders import Checkpoint, encode_images, encode_texts, hardware, images, texts
from losswright.errors import InputError
from tests.pretrained import IMAGE_MODEL, TEXT_MODEL, saved, scene, tiny_vision_model

TEXTS = [
    "A fine film.",
    "",
    "Dull, and far too long.",
    "word " * 254,
    "word " * 255,
    "A poor film.",
    "A fine film.",
]


@pytest.fixture(params=[False, True], ids=["float32", "bfloat16"])
def tolerance(request, monkeypatch):
    """The error allowed, as a share of a vector's length, on a processor with and without bfloat16."""
    monkeypatch.setattr(hardware, "_has_bfloat16", lambda: request.param)
    return 0.03 if request.param else 1e-5


def error(vectors, expected):
    return (np.linalg.norm(vectors - expected, axis=1) / np.linalg.norm(expected, axis=1)).max()


def test_texts_have_the_librarys_vectors(tolerance):
    from sentence_transformers import SentenceTransformer

    found = Checkpoint.find(TEXT_MODEL)
    assert re.fullmatch("[0-9a-f]{40}", found.revision)
    vectors, cut = encode_texts(TEXTS, found)
    assert error(vectors, SentenceTransformer(TEXT_MODEL, device="cpu").encode(TEXTS)) < tolerance
    assert cut.tolist() == [
        False,
        False,
        False,
        False,
        True,
        False,
        False,
    ]  # it reads 256 tokens, two its own


def test_pictures_have_the_features_of_dinov2s_classifier(tmp_path, tolerance):
    from transformers import AutoImageProcessor, Dinov2ForImageClassification

    pictures = [scene(0), scene(1, (300, 500))]
    paths = [saved(picture, tmp_path / f"{row}.png") for row, picture in enumerate(pictures)]
    oracle = Dinov2ForImageClassification.from_pretrained(IMAGE_MODEL)
    oracle.classifier = torch.nn.Identity()
    expected = oracle(**AutoImageProcessor.from_pretrained(IMAGE_MODEL)(pictures, return_tensors="pt")).logits
    assert error(encode_images(paths, Checkpoint.find(IMAGE_MODEL)), expected.detach().numpy()) < tolerance


def test_cached_texts_need_no_model(monkeypatch):
    found = Checkpoint.find(TEXT_MODEL)
    first = encode_texts(TEXTS, found)
    monkeypatch.delattr(texts, "_load")
    for again, before in zip(encode_texts(TEXTS[::-1], found), first, strict=True):
        np.testing.assert_array_equal(again, before[::-1])


def test_a_classifier_gives_the_same_vectors_each_time_it_is_loaded(tmp_path, monkeypatch):
    found, paths = (
        Checkpoint.find(tiny_vision_model(tmp_path / "model")),
        [saved(scene(0), tmp_path / "a.png")],
    )
    first = encode_images(paths, found)
    images._load.cache_clear()
    monkeypatch.setenv("LOSSWRIGHT_CACHE", str(tmp_path / "another"))
    np.testing.assert_array_equal(encode_images(paths, found), first)


def test_the_cache_follows_the_content_of_pictures_and_models(tmp_path):
    found, path = Checkpoint.find(tiny_vision_model(tmp_path / "model")), tmp_path / "a.png"
    first, second = (encode_images([saved(scene(seed), path)], found) for seed in (0, 1))
    assert error(first, second) > 0.01
    changed = Checkpoint.find(tiny_vision_model(tmp_path / "model", seed=1))
    assert error(encode_images([path], changed), second) > 0.01
    with pytest.raises(InputError, match="not the one that the model was trained with"):
        encode_images([path], found)
    (tmp_path / "model").rename(tmp_path / "moved")
    with pytest.raises(InputError, match="that folder is gone"):
        encode_images([path], changed)


def test_wrong_encoders_are_named(tmp_path):
    with pytest.raises(InputError, match=r"Cannot find the encoder '\./no/such/folder'"):
        Checkpoint.find("./no/such/folder")
    with pytest.raises(InputError, match=r"no config\.json"):
        Checkpoint.find(tmp_path)
    with pytest.raises(InputError, match="as an encoder of text"):
        encode_texts(["a"], Checkpoint.find(tiny_vision_model(tmp_path / "model")))
    with pytest.raises(InputError, match=f"{TEXT_MODEL} .* as an encoder of pictures"):
        encode_images([saved(scene(0), tmp_path / "a.png")], Checkpoint.find(TEXT_MODEL))


def test_a_models_own_code_is_never_run(tmp_path):
    folder, mark = tmp_path / "model", tmp_path / "ran"
    folder.mkdir()
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    (folder / "own.py").write_text(f"open({str(mark)!r}, 'w')")
    for encode, inputs in ((encode_texts, ["a"]), (encode_images, [saved(scene(0), tmp_path / "a.png")])):
        with pytest.raises(InputError, match="code of its own"):
            encode(inputs, Checkpoint.find(folder))
    assert not mark.exists()


def test_a_models_choice_of_kernel_is_ignored(tmp_path):
    config = tiny_vision_model(tmp_path / "model") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"attn_implementation": "no-such-kernel"}))
    assert encode_images([saved(scene(0), tmp_path / "a.png")], Checkpoint.find(config.parent)).shape == (
        1,
        32,
    )
