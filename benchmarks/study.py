"""100 networks through the whole ``compare`` call, beside scikit-learn, a plain torch loop and pytabkit.

Same network, batch size, epochs and training rows, on one core. scikit-learn and the loop train one network
after another, so a few are timed and scaled to 100; they are spared the splits, the scaling, the hold-out
and the scores that ``compare`` pays for. pytabkit trains all 100 at once, each with a hold-out.
"""

import warnings
from functools import partial

import numpy as np
import torch
from sklearn.datasets import make_classification
from sklearn.neural_network import MLPClassifier
from torch import nn

import losswright
from benchmarks.harness import duration, publish, race, ratio

NETWORKS, TIMED_ALONE, RATE = 100, 3, 1e-3
SHAPES = [  # rows, inputs, hidden units, batch size, epochs
    (1000, 10, 32, 32, 50),
    (4000, 20, 64, 128, 20),
    (4000, 160, 128, 128, 10),
]


def ours(X, y, hidden, batch, epochs):
    losswright.compare(
        X, y, losses=["ce"], folds=10, repeats=NETWORKS // 10, hidden=(hidden,), batch_size=batch,
        network="mlp", epochs=epochs, patience=None, learning_rates=[RATE], references=False, jobs=1,
    )  # fmt: skip


def scikit_learn(X, y, hidden, batch, epochs):
    for seed in range(TIMED_ALONE):
        settings = {"batch_size": batch, "learning_rate_init": RATE, "alpha": 0, "random_state": seed}
        MLPClassifier((hidden,), max_iter=epochs, n_iter_no_change=epochs, **settings).fit(X, y)


def torch_loop(X, y, hidden, batch, epochs):
    X, y = torch.from_numpy(X), torch.from_numpy(y)
    for _ in range(TIMED_ALONE):
        model = nn.Sequential(nn.Linear(X.shape[1], hidden), nn.ReLU(), nn.Linear(hidden, 2))
        optimizer = torch.optim.AdamW(model.parameters(), RATE, weight_decay=0, fused=True)
        for _ in range(epochs):
            for rows in torch.randperm(len(X)).split(batch):
                optimizer.zero_grad()
                nn.functional.cross_entropy(model(X[rows]), y[rows]).backward()
                optimizer.step()


def pytabkit(X, y, hidden, batch, epochs):
    from pytabkit import RealMLP_TD_S_Classifier

    # Its simplest network, stripped to a plain one. Seven folds leave it as many training rows as ours have.
    RealMLP_TD_S_Classifier(
        n_cv=7, n_repeats=NETWORKS // 7, hidden_sizes=[hidden], batch_size=batch, n_epochs=epochs, act="relu",
        add_front_scale=False, use_ls=False, ls_eps=0, lr=RATE, lr_sched="constant", n_threads=1, verbosity=0,
        device="cpu", random_state=0,
    ).fit(X, y)  # fmt: skip


def measure(rows, inputs, *network, with_pytabkit):
    X, y = make_classification(rows, inputs, n_informative=inputs // 2, flip_y=0.05, random_state=0)
    outer, inner = rows * 9 // 10, rows * 9 // 10 * 6 // 7
    single = X[:inner].astype(np.float32)
    peers = {
        "scikit-learn": (partial(scikit_learn, X[:inner], y[:inner], *network), TIMED_ALONE),
        "scikit-learn, float32": (partial(scikit_learn, single, y[:inner], *network), TIMED_ALONE),
        "torch loop": (partial(torch_loop, single, y[:inner], *network), TIMED_ALONE),
    }
    if with_pytabkit:
        peers["pytabkit"] = partial(pytabkit, X[:outer], y[:outer], *network), NETWORKS // 7 * 7
    contenders = {"ours": partial(ours, X, y, *network)} | {name: run for name, (run, _) in peers.items()}
    times = race(contenders, seconds=0, rounds=3)
    for name, (_, count) in peers.items():
        times[name] = [seconds * NETWORKS / count for seconds in times[name]]
    shape = "{} x {}, {} hidden, batch {}, {} epochs".format(rows, inputs, *network)
    ratios = dict.fromkeys([*peers, "pytabkit"], "-") | {name: ratio(times, name, "ours") for name in peers}
    return {"table and network": shape, "losswright": duration(times["ours"]), **ratios}


def main():
    warnings.simplefilter("ignore")
    rows = [measure(*shape, with_pytabkit=shape is SHAPES[0]) for shape in SHAPES]
    publish("study", rows, ["scikit-learn", "pytabkit"])


if __name__ == "__main__":
    main()
