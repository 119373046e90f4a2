import itertools

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps
from sklearn.datasets import load_digits

from losswright.encoders import image_copies, text_copies
from tests.pretrained import saved, scene


def sentences(count, words, seed=0, letters="abcdefghijklmnopqrstuvwxyz", space=" "):
    rng = np.random.default_rng(seed)
    vocabulary = ["".join(rng.choice(list(letters), rng.integers(2, 9))) for _ in range(3000)]
    return [space.join(row) for row in rng.choice(vocabulary, (count, words))]


def jaccard(first, second):
    first, second = ({text[start : start + 5] for start in range(len(text) - 4)} for text in (first, second))
    return len(first & second) / len(first | second)


@pytest.mark.parametrize("script", [{}, {"letters": "的一是不了人我在有他这中大来上", "space": ""}])
@pytest.mark.parametrize("words", [12, 60, 400])
def test_texts_are_joined_by_their_overlap(words, script):
    originals, others = sentences(300, words, **script), sentences(300, words, seed=1, **script)
    cuts = [round(len(text) * share) for text, share in zip(originals, np.linspace(0, 0.5, 300), strict=True)]
    edited = [other[:cut] + text[cut:] for text, other, cut in zip(originals, others, cuts, strict=True)]
    overlap = np.array([jaccard(*pair) for pair in zip(originals, edited, strict=True)])
    first, second = text_copies(originals + edited).reshape(2, -1)
    assert len(set(first)) == 300
    assert (first == second)[overlap > 0.85].all()
    assert not (first == second)[overlap < 0.65].any()


def test_a_shared_signature_joins_nothing_and_hides_nothing():
    (signature,) = sentences(1, 150, seed=1)
    texts = [f"{text} {signature}" for text in sentences(200, 12)]
    codes = text_copies([*texts, "Fwd: " + texts[7]])
    assert len(set(codes)) == 200
    assert codes[-1] == codes[7]


def test_filled_in_forms_do_not_run_together():
    slots = np.reshape(sentences(12, 1), (4, 3))
    form = "The parcel that I ordered was {} and the driver was {}, so next time I will {} or {} instead"
    assert len(set(text_copies([form.format(*words) for words in itertools.product(*slots)]))) == 81


def test_short_texts():
    assert text_copies(["", ":)", ":(", "no", "No.", "on", ":)"]).tolist() == [0, 1, 2, 3, 3, 4, 1]
    assert text_copies(["a"]).tolist() == [0]


def test_edited_pictures_are_joined_with_their_originals(tmp_path):
    edits = [
        lambda picture: picture,
        lambda picture: picture.resize((300, 200)),
        lambda picture: picture.resize((48, 32)),
        lambda picture: ImageEnhance.Brightness(picture).enhance(0.8),
        ImageOps.mirror,
    ]
    paths = [
        saved(edit(scene(seed)), tmp_path / f"{seed}-{number}.{'jpg' if number else 'png'}", quality=60)
        for seed in range(30)
        for number, edit in enumerate(edits)
    ]
    codes = image_copies(paths).reshape(30, -1)
    assert (codes == codes[:, :1]).all()
    assert len(set(codes[:, 0])) == 30


def digits():
    return (load_digits().images[:600] * 15).astype(np.uint8)


def noisy_colours():
    return np.random.default_rng(0).integers(0, 30, (16, 32, 32, 3), np.uint8) + np.uint8([200, 20, 20])


def flat_greys():
    return np.arange(100, 108, dtype=np.uint8)[:, None, None] * np.ones((8, 8), np.uint8)


def fixed_camera():
    frames = np.stack([np.asarray(scene(0))] * 40)
    for number, frame in enumerate(frames):
        frame[20:26, 2 * number : 2 * number + 6] = 0
    return frames


@pytest.mark.parametrize("pictures", [digits, noisy_colours, flat_greys, fixed_camera])
def test_pictures_that_are_merely_alike_stay_apart(tmp_path, pictures):
    paths = [saved(Image.fromarray(each), tmp_path / f"{row}.png") for row, each in enumerate(pictures())]
    codes = image_copies([*paths, paths[0]])
    assert len(set(codes)) == len(paths)
    assert codes[-1] == codes[0]
