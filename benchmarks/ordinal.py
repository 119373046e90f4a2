"""MAE on ordinal tables: label diversity beside one head, and the recommended loss beside scikit-learn's MLPs."""

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler

import losswright
from benchmarks.harness import publish
from benchmarks.quality import data_folder, means, peer_predictions

DEVELOPED_ON = ["abalone.csv", "era.csv", "fireman.csv.gz"]
UNSEEN = ["cement_strength.csv", "esl.csv", "winequality-red.csv"]
# Five folds once, and a sample of Fireman, because scikit-learn's MLPs take minutes on more.
SPLITS, MOST_ROWS = {"folds": 5, "repeats": 1}, 10_000
COLUMNS = ["recommended", "better scikit-learn MLP", "label-diversity", "ce", "corn", "hl-gauss", "mse"]


def measure(path):
    frame = losswright.read_table(path)
    frame, target = frame.sample(min(len(frame), MOST_ROWS), random_state=0), frame.columns[-1]
    study = losswright.compare(
        frame, target, task="ordinal", network="mlp", references=False, jobs=1, **SPLITS
    )
    scores, peers = means(study), []
    regressor = TransformedTargetRegressor(MLPRegressor(random_state=0), transformer=StandardScaler())
    for model in MLPClassifier(random_state=0), regressor:
        splits = peer_predictions(model, frame, target, "ordinal", **SPLITS)
        peers.append(np.mean([np.abs(truth - guess.round()).mean() for truth, guess in splits]))
    scores["better scikit-learn MLP"], scores["recommended"] = (
        min(peers),
        scores[study.summary["recommended"]],
    )
    own = next(result for result in study.summary["results"] if result["loss"] == "label-diversity")
    print(path.name, study.summary["verdict"], flush=True)
    return scores[COLUMNS], study.summary["recommended"], f"{own['diff_low']:+.3f} to {own['diff_high']:+.3f}"


def main():
    data = data_folder(__doc__)
    found = {name: measure(data / "ordinal" / name) for name in DEVELOPED_ON + UNSEEN}
    for label, names in {
        "developed on": DEVELOPED_ON,
        "unseen": UNSEEN,
        "all six": DEVELOPED_ON + UNSEEN,
    }.items():
        found[f"**{label}**"] = pd.DataFrame([found[name][0] for name in names]).mean(), "", ""
    rows = [
        {"MAE": name.split(".")[0], **scores.map("{:.3f}".format)}
        | {"recommended loss": loss, "label-diversity - ce, 95% interval": interval}
        for name, (scores, loss, interval) in found.items()
    ]
    publish("ordinal", rows, ["scikit-learn"], arguments="--data FOLDER")


if __name__ == "__main__":
    main()
