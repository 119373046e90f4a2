"""Whether a column of numbers is in the unit that it had in training."""

import numpy as np

from losswright.errors import InputError
from losswright.phrases import quoted
from losswright.reading.layout import Form

_OTHER_SCALE = (
    30  # cents for dollars are 100 times as large, and growth from one file to the next is far less
)
_TELLING_ROWS = 5  # fewer values may all be outliers


def magnitudes(values: np.ndarray) -> tuple[float, ...]:
    """The smallest, the median and the largest absolute value, apart from zeros."""
    sizes = _sizes(values)
    return (float(sizes.min()), _median(sizes), float(sizes.max())) if len(sizes) else ()


def refuse_other_unit(name: str, values: np.ndarray, symbol: str | None, trained: Form) -> None:
    """Refuse numbers in another currency or on another scale. `symbol` is the one they were written with."""
    before = trained.symbol
    if symbol and before and symbol != before:
        raise InputError(
            f"{quoted(name)} is in {symbol}, but the model was trained on {before}. Convert the column."
        )
    has_other_sign = (symbol == "%") != (before == "%")
    if not trained.magnitudes or not (has_other_sign or len(values) >= _TELLING_ROWS):
        return
    if not len(sizes := _sizes(values)):
        return
    size, (smallest, usual, largest) = _median(sizes), trained.magnitudes
    are_several = len(sizes) >= _TELLING_ROWS
    # A workbook or a DataFrame holds 5% as 0.05, so the sign may come or go if the sizes agree.
    if has_other_sign and before == "%" and size > 10 * usual and (are_several or size > largest):
        raise InputError(
            f"{quoted(name)} has bare numbers such as {size:g}, but the model was trained on percentages "
            f"such as {100 * usual:g}%. Write them with the percent sign."
        )
    if has_other_sign and symbol == "%" and (usual > 1 or size < usual / 10):
        raise InputError(
            f"{quoted(name)} has percentages such as {100 * size:g}%, but the model was trained on bare "
            f"numbers such as {usual:g}. Write them as in training."
        )
    is_near = min(smallest, usual / _OTHER_SCALE) <= size <= max(largest, usual * _OTHER_SCALE)
    if are_several and smallest < largest and not is_near:
        raise InputError(
            f"{quoted(name)} has values around {size:g}, but the model was trained on sizes from {smallest:g} "
            f"to {largest:g}. Convert the column to the unit that it had in training."
        )


def _sizes(values: np.ndarray) -> np.ndarray:
    sizes = np.abs(values)
    return sizes[(sizes > 0) & (sizes < np.inf)]


def _median(sizes: np.ndarray) -> float:
    """Of an even sample, which is exact enough for an order of magnitude."""
    sample = np.sort(sizes[:: len(sizes) // 1000 + 1])
    return float(sample[len(sample) // 2])
