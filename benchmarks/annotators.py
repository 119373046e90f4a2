"""``compare --source`` on real crowd labels of music genres, scored on the true labels of other songs."""

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

import losswright
from benchmarks.harness import publish
from benchmarks.quality import data_folder

SEEDS = range(3)


def main():
    folder = data_folder(__doc__) / "sources"
    songs, test = (pd.read_csv(folder / name) for name in ("music_train.csv.gz", "music_test.csv"))
    given = pd.read_csv(folder / "music_annotations.csv")
    table = given.drop(columns="target").merge(songs.drop(columns="target"), on="id")
    accuracy = (given["label"] == given["target"]).groupby(given["annotator"].astype(str)).mean()
    runs = []
    for seed in SEEDS:
        summary = losswright.compare(
            table, "label", source="annotator", group="id", test=test.rename(columns={"target": "label"}),
            losses=["gce", "lap"], references=False, jobs=1, seed=seed,
        ).summary  # fmt: skip
        run = {f"test accuracy of {each['loss']}": each["test"] for each in summary["results"]}
        run["lap - ce"] = run["test accuracy of lap"] - run["test accuracy of ce"]
        sources = pd.DataFrame(summary["sources"])
        for name, part in {"all": sources, "judged": sources[sources["judged"]]}.items():
            label = f"rank correlation of weight and true accuracy, {name} annotators"
            run[label] = spearmanr(part["weight"], accuracy[part["source"]]).statistic
        runs.append(run | {"annotators judged, of 44": sources["judged"].sum()})
        print(summary["verdict"], flush=True)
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
