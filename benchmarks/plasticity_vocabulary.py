"""LAPLoss over a vocabulary, called as the manual shows, beside flattened cross-entropy. Linux only."""

import re
from pathlib import Path

import torch
from torch import nn

from benchmarks.harness import duration, publish, race, ratio
from losswright import LAPLoss

VOCABULARY = 50_257
TEXTS, TOKENS = 4, 128


def peak_megabytes(call):
    """How far the process grows during the call."""

    def kilobytes(name):
        return int(re.search(rf"{name}:\s+(\d+)", Path("/proc/self/status").read_text())[1])

    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = kilobytes("VmRSS")
    call()
    return (kilobytes("VmHWM") - before) / 1024


def measure(texts, tokens, dtype):
    logits = torch.randn(texts, tokens, VOCABULARY, dtype=dtype, requires_grad=True)
    labels, vendors = torch.randint(VOCABULARY, (texts, tokens)), torch.arange(texts) % 4
    labels[0, tokens // 2 :] = -100
    criterion = LAPLoss(nn.CrossEntropyLoss(reduction="none"))

    def flattened():  # in float32, as autocast and transformers compute it
        return nn.functional.cross_entropy(logits.float().flatten(0, 1), labels.flatten())

    steps = {
        "plain": lambda: torch.autograd.grad(flattened(), logits),
        "ours": lambda: torch.autograd.grad(criterion(logits.mT, labels, vendors), logits),
    }
    times = race(steps, rounds=5)
    peaks = {name: peak_megabytes(step) for name, step in steps.items()}
    return {
        "logits": f"{texts} x {tokens} x {VOCABULARY:,}, {str(dtype).removeprefix('torch.')}",
        "cross-entropy": f"{duration(times['plain'])}, +{peaks['plain']:.0f} MB",
        "LAPLoss": f"{duration(times['ours'])}, +{peaks['ours']:.0f} MB",
        "its share of the time (range)": ratio(times, "ours", "plain"),
        "of the peak memory": f"{peaks['ours'] / peaks['plain']:.2f}x",
    }


if __name__ == "__main__":
    torch.manual_seed(0)
    dtypes = torch.float32, torch.bfloat16
    publish("plasticity_vocabulary", [measure(TEXTS, TOKENS, dtype) for dtype in dtypes])
