"""Texts as vectors, through sentence-transformers."""

import hashlib
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from losswright.encoders.cache import Batches, cached_count, cached_rows
from losswright.encoders.checkpoint import LOADING, Checkpoint
from losswright.encoders.hardware import Hardware
from losswright.progress import Progress

MAX_TOKENS = 2048  # the cost of attention grows with the square of the length
_MAX_CHARACTERS = 50 * MAX_TOKENS
_TOKENS_A_BATCH = {"cpu": 2048, "cuda": 32_768}
# Unpadded, a text has the same vector in any batch, even in bfloat16. A card gains more from full batches.
_PAD_TO = {"cpu": 1, "cuda": 32}
_COUNTED_AT_ONCE = 256


class EncodedTexts(NamedTuple):
    vectors: np.ndarray  # (texts, width) float32
    cut: np.ndarray  # whether the text was longer than the encoder reads


def encode_texts(
    texts: Sequence[str], checkpoint: Checkpoint, *, device: str = "cpu", progress: Progress | None = None
) -> EncodedTexts:
    """The vector of each of one or more texts. Each distinct text is encoded once, and then cached."""
    checkpoint, hardware = checkpoint.located(), Hardware.of(device)
    contents = [text[:_MAX_CHARACTERS].encode(errors="replace") for text in texts]

    def compute(positions: list[int]) -> Batches:
        model = _load(checkpoint, hardware)
        return _batches(model, {position: contents[position].decode() for position in positions}, hardware)

    rows = cached_rows(
        f"texts 1 {checkpoint.revision} {hardware.precision}",
        [hashlib.sha256(content).digest() for content in contents],
        compute,
        dtype=np.float32,
        doing="Encoding texts",
        progress=progress or Progress(),
    )
    is_long = np.array([len(text) > _MAX_CHARACTERS for text in texts])
    return EncodedTexts(rows[:, :-1], (rows[:, -1] > 0) | is_long)


def text_width(checkpoint: Checkpoint, *, device: str, progress: Progress) -> int:
    def compute() -> int:
        progress.note(f"Loading {checkpoint}.")
        return encode_texts(["A trial."], checkpoint, device=device).vectors.shape[1]

    return cached_count(f"texts 1 {checkpoint.revision}", compute)


@lru_cache(maxsize=1)
def _load(checkpoint: Checkpoint, hardware: Hardware) -> Any:
    with checkpoint.loading("text") as revision:
        from sentence_transformers import SentenceTransformer

        model = SentenceTransformer(
            checkpoint.name, revision=revision, device="cpu", model_kwargs=dict(LOADING)
        )
        hardware.place(model)
        model.max_seq_length = min(model.max_seq_length or MAX_TOKENS, MAX_TOKENS)
        next(iter(_batches(model, {0: "A trial."}, hardware)))
    return model


def _batches(model: Any, texts: dict[int, str], hardware: Hardware) -> Batches:
    """Rows of a vector, then 1 if the text was cut."""
    from sentence_transformers.util import batch_to_device

    kind, prompt = hardware.device.type, model.prompts.get(model.default_prompt_name, "")
    positions, lengths = np.array(list(texts)), _token_counts(model, list(texts.values()), prompt)
    padded = -(-np.minimum(lengths, model.max_seq_length).clip(1) // _PAD_TO[kind]) * _PAD_TO[kind]
    for length in np.unique(padded)[::-1]:
        alike, size = np.flatnonzero(padded == length), max(1, _TOKENS_A_BATCH[kind] // int(length))
        for batch in np.split(alike, range(size, len(alike), size)):
            tokens = model.preprocess([texts[position] for position in positions[batch]], prompt=prompt)
            with hardware.inference():
                vectors = model(batch_to_device(tokens, hardware.device))["sentence_embedding"].float().cpu()
            yield positions[batch].tolist(), np.column_stack([vectors, lengths[batch] > model.max_seq_length])


def _token_counts(model: Any, texts: list[str], prompt: str) -> np.ndarray:
    counts: list[int] = []
    for start in range(0, len(texts), _COUNTED_AT_ONCE):
        prompted = [prompt + text for text in texts[start : start + _COUNTED_AT_ONCE]]
        tokens = model.tokenizer(prompted, truncation=True, max_length=model.max_seq_length + 1)
        counts += map(len, tokens["input_ids"])
    return np.array(counts)
