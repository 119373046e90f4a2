"""``compare`` under its defaults on real crowd labels of music genres, scored on the true labels of other songs."""

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

import losswright
from benchmarks.harness import publish
from benchmarks.quality import data_folder

SEEDS = range(3)
LOSSES = ["lap", "annotator"]


def main():
    folder = data_folder(__doc__) / "sources"
    songs, test = (pd.read_csv(folder / name) for name in ("music_train.csv.gz", "music_test.csv"))
    given = pd.read_csv(folder / "music_annotations.csv")
    accuracy = (given["label"] == given["target"]).groupby(given["annotator"].astype(str)).mean()
    runs = []
    for seed in SEEDS:
        # Only the first seed tries every loss. The others are there for the spread.
        summary = losswright.compare(
            given.drop(columns="target"), "label", source="annotator", item="id", items=songs.drop(columns="target"),
            test=test.rename(columns={"target": "label"}), losses=LOSSES if seed else (), references=False, seed=seed,
        ).summary  # fmt: skip
        scores = {each["loss"]: each["test"] for each in summary["results"]}
        run = {"test accuracy of the saved model": scores[summary["saved"]]}
        run |= {f"test accuracy of {loss}": scores[loss] for loss in ("ce", "consensus", *LOSSES)}
        sources = pd.DataFrame(summary["sources"])
        for name, part in {"all": sources, "judged": sources[sources["judged"]]}.items():
            label = f"rank correlation of lap's weight and true accuracy, {name} annotators"
            run[label] = spearmanr(part["weight"], accuracy[part["source"]]).statistic
        runs.append(run | {"annotators judged, of 44": sources["judged"].sum()})
        print(summary["verdict"], scores, flush=True)
    rows = [
        {
            "over three seeds": name,
            "mean": f"{values.mean():.3f}",
            "each": ", ".join(map(str, np.round(values, 3))),
        }
        for name, values in pd.DataFrame(runs).items()
    ]
    publish("annotators", rows, arguments="--data FOLDER")


if __name__ == "__main__":
    main()
