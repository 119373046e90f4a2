"""The default network under cross-entropy on eleven UCI tables: the splits of ``accuracy``, in a tenth of its time."""

import pandas as pd

import losswright
from benchmarks.accuracy import DEVELOPED_ON, UNSEEN
from benchmarks.harness import publish
from benchmarks.quality import data_folder, means


def main():
    data, found = data_folder(__doc__), pd.Series(dtype=float)
    for name in DEVELOPED_ON + UNSEEN:
        frame = losswright.read_table(next((data / "uci").glob(f"{name}.csv*")))
        found[name] = means(losswright.compare(frame, "target", losses=["ce"], references=False, jobs=1))[
            "ce"
        ]
        print(name, found[name], flush=True)
    groups = {
        "the five developed on": DEVELOPED_ON,
        "the six unseen": UNSEEN,
        "all eleven": list(found.index),
    }
    lines = dict(found) | {f"**{label}**": found[names].mean() for label, names in groups.items()}
    rows = [{"accuracy, %": name, "ce": f"{100 * score:.2f}"} for name, score in lines.items()]
    publish("uci", rows, arguments="--data FOLDER")


if __name__ == "__main__":
    main()
