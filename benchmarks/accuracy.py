"""A study of the plain perceptron on eleven UCI tables, beside scikit-learn's default MLP on the same splits."""

import numpy as np
from sklearn.neural_network import MLPClassifier

import losswright
from benchmarks.harness import publish
from benchmarks.quality import data_folder, means, peer_predictions

DEVELOPED_ON = ["ann", "balance", "ecoli", "iono", "wine"]
UNSEEN = ["bcw", "derm", "iris", "musk2", "pima", "sonar"]
PEERS = {"scikit-learn MLP": True, "the same without the hold-out's rows": False}
COLUMNS = ["recommended", *PEERS, "boosted-trees", "linear", "cb1", "cb2", "cb3", "covariance"]


def measure(path):
    frame = losswright.read_table(path)
    study = losswright.compare(frame, "target", network="mlp", jobs=1)
    scores, recommended = means(study), study.summary["recommended"]
    for name, with_holdout in PEERS.items():
        peer = peer_predictions(MLPClassifier(random_state=0), frame, "target", with_holdout=with_holdout)
        scores[name] = np.mean([(truth == guess).mean() for truth, guess in peer])
    scores["recommended"] = scores[recommended]
    best = next(result for result in study.summary["results"] if result["loss"] == recommended)
    print(path.name, study.summary["verdict"], flush=True)
    return scores[COLUMNS], f"{recommended}, {100 * best['low']:.1f} to {100 * best['high']:.1f}"


def main():
    data = data_folder(__doc__)
    found = {name: measure(next((data / "uci").glob(f"{name}.csv*"))) for name in DEVELOPED_ON + UNSEEN}
    groups = {"the five developed on": DEVELOPED_ON, "the six unseen": UNSEEN, "all eleven": list(found)}
    found |= {
        f"**{label}**": (sum(found[n][0] for n in names) / len(names), "") for label, names in groups.items()
    }
    rows = [
        {"accuracy, %": name, **(100 * scores).map("{:.2f}".format), "recommended loss, 95% interval": loss}
        for name, (scores, loss) in found.items()
    ]
    publish("accuracy", rows, ["scikit-learn"], arguments="--data FOLDER")


if __name__ == "__main__":
    main()
