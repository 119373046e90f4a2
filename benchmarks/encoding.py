"""Encoding texts and pictures, beside the libraries' own batched calls, and finding copies. One thread.

python -m benchmarks.encoding
"""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sentence_transformers import SentenceTransformer
from transformers import AutoImageProcessor, AutoModel

from benchmarks.harness import duration, publish, race, ratio
from losswright.encoders import Checkpoint, encode_images, encode_texts, text_copies
from losswright.encoders.copied_images import SIDE, thumbnail_copies

TEXT_MODEL, IMAGE_MODEL = "sentence-transformers/all-MiniLM-L6-v2", "facebook/dinov2-small"
TEXTS, PICTURES, ITEMS = 400, 16, 100_000


def made_up_texts(words: list[str], count: int) -> list[str]:
    """Lengths as in short reviews: 20 words at the median, and a long tail."""
    random, choices = np.random.default_rng(0), np.array(words, dtype=object)
    lengths = random.lognormal(3, 0.5, count).astype(int) + 1
    return [" ".join(random.choice(choices, length)) for length in lengths]


def made_up_picture(seed: int, size: tuple[int, int]) -> Image.Image:
    blots = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), dtype=np.uint8)
    return Image.fromarray(blots).resize(size, Image.Resampling.BICUBIC)


def contest(
    what: str, library: Callable[[], object], ours: Callable[[], object], folder: Path
) -> dict[str, str]:
    def in_bfloat16() -> None:
        with torch.autocast("cpu", torch.bfloat16):
            library()

    def uncached() -> None:
        os.environ["LOSSWRIGHT_CACHE"] = tempfile.mkdtemp(dir=folder)
        ours()

    times = race({"library": library, "bfloat16": in_bfloat16, "ours": uncached, "cached": ours}, rounds=3)
    return {
        "input": what,
        "library": duration(times["library"]),
        "losswright": duration(times["ours"]),
        "speed-up": ratio(times, "library", "ours"),
        "over the library in bfloat16": ratio(times, "bfloat16", "ours"),
        "from the cache": duration(times["cached"]),
    }


def main(folder: Path) -> None:
    sentences, text_model = SentenceTransformer(TEXT_MODEL, device="cpu"), Checkpoint.find(TEXT_MODEL)
    words = sorted(word for word in sentences.tokenizer.get_vocab() if word.isalpha())
    texts = made_up_texts(words, TEXTS)
    rows = [
        contest(
            f"{TEXTS} texts", lambda: sentences.encode(texts), lambda: encode_texts(texts, text_model), folder
        )
    ]

    processor, network = (
        AutoImageProcessor.from_pretrained(IMAGE_MODEL),
        AutoModel.from_pretrained(IMAGE_MODEL),
    )
    image_model, paths = Checkpoint.find(IMAGE_MODEL), [folder / f"{seed}.jpg" for seed in range(PICTURES)]
    for seed, path in enumerate(paths):
        made_up_picture(seed, (1600, 1200)).save(path)

    @torch.inference_mode()
    def library() -> None:
        network(**processor([Image.open(path) for path in paths], return_tensors="pt"))

    rows.append(
        contest(f"{PICTURES} 2-megapixel JPEGs", library, lambda: encode_images(paths, image_model), folder)
    )
    publish("encoding", rows, ["transformers", "sentence-transformers"])

    many = made_up_texts(words, ITEMS)
    thumbnails = np.stack([np.asarray(made_up_picture(seed, (SIDE, SIDE))) for seed in range(ITEMS)])
    times = race(
        {"texts": lambda: text_copies(many), "thumbnails": lambda: thumbnail_copies(thumbnails)}, rounds=1
    )
    print(
        *(f"Near copies among {ITEMS:,} {name}: {duration(each)}" for name, each in times.items()), sep="\n"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
