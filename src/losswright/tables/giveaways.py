"""Features from which, alone, the target can be told almost without error."""

import numpy as np
import pandas as pd

from losswright.tables.linear import separates_classes, strongest_inputs
from losswright.tables.resemblance import Rows

_FEWEST_ROWS, _SAMPLED_ROWS = 30, 2_000


def find_giveaways(rows: Rows, groups: np.ndarray | None) -> tuple[str, ...]:
    """The columns in whose order the target seldom changes, or else changes by small steps only."""
    assert rows.y is not None
    sample = rows.without_copies
    if groups is not None:
        # Any measurement of a patient tells that patient's label, but says nothing of other patients.
        sample = sample[~pd.DataFrame({"group": groups[sample], "y": rows.y[sample]}).duplicated().to_numpy()]
    sample = sample[:_SAMPLED_ROWS]
    if len(sample) < _FEWEST_ROWS:
        return ()
    ranks = pd.Series(rows.y[sample]).rank().to_numpy()
    by_chance, unavoidable = np.diff(ranks), len(np.unique(ranks)) - 1
    spare_changes = np.count_nonzero(by_chance) - unavoidable
    found = []
    for name, values in rows.columns.items():
        steps = np.diff(ranks[np.argsort(values[sample], kind="stable")])
        is_steady = spare_changes >= 10 and np.count_nonzero(steps) - unavoidable <= 0.03 * spare_changes
        is_smooth = not rows.is_classification and steps @ steps < 0.002 * (by_chance @ by_chance)
        is_monotone = unavoidable >= 20 and ((steps >= 0).all() or (steps <= 0).all())
        # A date is known beforehand, however steadily the target grows with it.
        is_date = rows.encoder.layout.forms[name].kind == "date" and not np.isnan(values).any()
        if (is_steady or is_smooth or is_monotone) and not is_date:
            found.append(name)
    if found and rows.is_classification:
        # Where the other features tell the classes apart as well, a measurement that does so is no surprise.
        own = np.r_[tuple(rows.encoder.spans[name] for name in found)]
        if separates_classes(strongest_inputs(rows, sample, left_out=own), rows.outcomes[sample]):
            return tuple(
                name for name in found if len(np.unique(rows.columns[name][sample])) <= 2 * (unavoidable + 1)
            )
    return tuple(found)
