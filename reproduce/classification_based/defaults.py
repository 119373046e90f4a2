"""The same tables as ``losswright compare`` trains on them: ReLU, AdamW, and margins on logits."""

from dataclasses import asdict, dataclass
from itertools import product

from reproduce.classification_based.tables import (
    LARGE,
    SMALL,
    accuracies,
    across_tables,
    cross_validate,
    mean_accuracies,
)
from reproduce.common import Run

OURS = ("cb3", "cb2", "cb1")


@dataclass(frozen=True)
class Size:
    tables: tuple[str, ...]
    repeats: int


SIZES = {"quick": Size(SMALL[:3], 1), "default": Size(SMALL, 3), "full": Size(SMALL + LARGE, 10)}


def reproduce(run: Run, size: Size) -> None:
    results = {}
    for table in size.tables:
        results[table] = accuracies(cross_validate(run, table, losses=OURS, repeats=size.repeats))
        means = mean_accuracies(results)
        across = across_tables(means, list(product(OURS, ["ce"])))
        run.save({"settings": asdict(size), "accuracy": results, "across": across})
        print(table, means.loc[table].round(2).to_dict(), flush=True)
