"""How the learning rate changes from step to step."""

import math

WARM_UP = 0.05  # of all steps


def cosine(step: int, total: int) -> float:
    """The share of the full rate at a step, counted from 0: a short rise, and half a cosine down to 0."""
    return min(1, (step + 1) / math.ceil(WARM_UP * total)) * (1 + math.cos(math.pi * step / total)) / 2
