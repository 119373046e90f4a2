"""With several targets, how well each of them is predicted."""

from typing import Any

import numpy as np
import torch

from losswright.metrics import Scored
from losswright.phrases import listed
from losswright.studies.testing import Tested
from losswright.tables.targets import Several
from losswright.training.fit import Fits
from losswright.training.trials import out_of_fold


def unscored_notes(fits: Fits) -> list[str]:
    """A target that was measured only early, or only by untrusted sources, is in no score."""
    dataset, rows = fits.plan.dataset, fits.held_out[0]
    parts = dataset.target.each(dataset.y[rows[dataset.is_trusted[rows]]])
    names = [part.target.name for part in parts if not len(part.rows)]
    return [
        f"No scored row has a label for {listed(names)}, so nothing shows how well that is predicted."
    ] * bool(names)


def each_target(fits: Fits, loss: str, references: list[str], tested: Tested | None) -> dict[str, Any]:
    """The summary's ``targets``: every metric, over the held-out rows of the first repeat together."""
    dataset, rows = fits.plan.dataset, fits.held_out[0]
    if not isinstance(target := dataset.target, Several):
        return {}
    weights = dataset.scoring_weights[None, rows]

    def by_target(scored: Scored) -> list[dict[str, float]]:
        scores = torch.cat([target.own_scores(metric, scored) for metric in target.parts[0].metrics])
        return [dict(zip((m.name for m in target.metrics), own, strict=True)) for own in scores.T.tolist()]

    found = {
        name: by_target(
            Scored.under_each(weights, dataset.truth(rows), out_of_fold(fits.fitted[name][: fits.kept]))
        )
        for name in (loss, *references)
    }
    on_test = by_target(tested.scored) if tested else []
    return {
        "targets": [
            {"target": part.name, "rows": int(np.sum(~np.isnan(dataset.y[:, n]))), "metrics": found[loss][n]}
            | {"references": {name: found[name][n] for name in references}}
            | ({"test": on_test[n]} if on_test else {})
            for n, part in enumerate(target.parts)
        ]
    }
