"""Reads a ``state_dict`` of :class:`LAPLoss` from version 0.1.0."""

from typing import Any

from losswright.losses.plasticity.evidence import GROUPS


def upgrade_state(state_dict: dict[str, Any], prefix: str) -> None:
    """Bring a state that has a table of classes by sources into today's form, in place.

    The ids, weights, totals, counts and the target's scale carry over as they are, and so does each class's
    frequency. The running evidence was of another kind, so it starts again with the next batch.
    """
    ledger = f"{prefix}ledger."
    if (cells := state_dict.pop(f"{ledger}cells", None)) is None:
        return
    for name in ("record", "outputs"):
        state_dict.pop(ledger + name, None)
    sources = cells.shape[-1]
    has_classes = not state_dict[f"{prefix}scale.moments"].numel() and cells.shape[1] > 1
    state_dict[f"{ledger}class_rows"] = cells[0].sum(1) if has_classes else cells.new_zeros(0)
    state_dict[f"{ledger}sums"] = cells.new_zeros(7, GROUPS, sources)
    state_dict[f"{ledger}direction"] = cells.new_zeros(sources)
