"""``audit`` on votes alone beside crowd-kit's Dawid-Skene, from a DataFrame to the answer."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd

import losswright
from benchmarks import label_peers as peers
from benchmarks.harness import duration, publish, race, ratio

CLASSES, VOTES_AN_ITEM = 5, 5


def made_up(count):
    random = np.random.default_rng(0)
    item, source = np.arange(count) // VOTES_AN_ITEM, random.integers(count // 200, size=count)
    truth, accuracy = random.integers(CLASSES, size=count), random.uniform(0.3, 0.9, count)
    slips = (random.random(count) > accuracy[source]) * random.integers(1, CLASSES, count)
    return pd.DataFrame({"item": item, "source": source, "label": (truth[item] + slips) % CLASSES})


def peak_megabytes(run):
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return round(peak / 1e6)


def main():
    rows = []
    for count in (10_000, 100_000, 1_000_000):
        votes = made_up(count)
        ours = partial(losswright.audit, votes, "label", sources="source", item="item")
        times = race(
            {"crowd-kit": partial(peers.crowd_kit, votes), "audit": ours}, rounds=3 if count < 10**6 else 1
        )
        rows.append(
            {
                "votes": f"{count:,}",
                **{name: duration(own) for name, own in times.items()},
                "faster by": ratio(times, "crowd-kit", "audit"),
                "memory that audit allocates, MB": peak_megabytes(ours),
            }
        )
    publish("audit_speed", rows, ["crowd-kit"])


if __name__ == "__main__":
    main()
