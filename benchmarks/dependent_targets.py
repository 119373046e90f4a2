"""Covariance Loss on targets that depend on each other: its gain in mean R² over the squared error alone."""

import numpy as np
import pandas as pd
import torch

import losswright
from benchmarks.harness import publish
from benchmarks.quality import data_folder
from losswright.metrics import Scored
from losswright.options import CompareOptions, RunOptions
from losswright.recipes import Covariance
from losswright.studies.compare import plan_for
from losswright.studies.statistics import PairedScores
from losswright.tables import prepare
from losswright.training.fit import fit
from losswright.training.trials import end_to_end

STRENGTHS = (0.1, 1.0, 10.0)
FOLDS, MOST_ROWS = 5, 1000
NOISY_SHARE = 0.25  # of the inputs of each test row, which get noise of one standard deviation


def made_up(seed, rows, factors, noise, gaps):
    """Twelve targets that mix a few nonlinear factors of ten inputs."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 10))
    hidden = np.tanh(x @ random.normal(size=(10, 2 * factors)) / 2)
    y = (hidden[:, :factors] + hidden[:, :factors] * hidden[:, factors:]) @ random.normal(size=(factors, 12))
    y = y / y.std(0) + noise * random.normal(size=y.shape)
    return {"X": x, "target": np.where(random.random(y.shape) < gaps, np.nan, y)}


def gases(data):
    frame = losswright.read_table(data / "wild" / "AirQualityUCI.csv", missing="-200")
    frame = frame.iloc[:: len(frame) // MOST_ROWS + 1].drop(columns=["Time", "NMHC(GT)"])
    return {"X": frame, "target": "*(GT)", "time": "Date"}


def lipids(data):
    frame = pd.read_csv(data / "multiview" / "nutrimouse.csv")
    return {"X": frame.filter(like="gene_"), "target": frame.filter(like="lipid_")}


def emotions(data):
    frame = pd.read_csv(data / "crowd" / "affect_items.csv.gz").drop(columns="item")
    encoder = CompareOptions(text_encoder="sentence-transformers/all-MiniLM-L6-v2")
    return {"X": frame[["text"]], "target": frame.drop(columns="text"), "options": encoder}


def forecast(series, ahead):
    """The 20 series that vary most, from their last three readings."""
    series = series[:, np.argsort(-series.std(0))[:20]].astype(np.float64)
    now = np.arange(2, len(series) - ahead)[:: len(series) // (MOST_ROWS + 50) + 1]
    return {
        "X": np.hstack([series[now - lag] for lag in range(3)]),
        "target": series[now + ahead],
        "time": now,
    }


def digits(data):
    views = np.load(data / "multiview" / "mfeat.npz")
    return {"X": views["fou"][::2], "target": views["kar"][::2, :16]}


def data_sets(data):
    """Those that a strength is chosen on, and those that it is then tried on."""
    speeds, inflow = (
        np.load(data / "traffic" / f"{file}.npz")[name]
        for file, name in [("metr_la_week", "speed"), ("montevideo_bus", "inflow")]
    )
    chosen_on = {
        "air quality: 4 gases": gases(data),
        "nutrimouse: 21 lipids": lipids(data),
        "made-up: 3 factors": made_up(0, 500, 3, 0.5, 0),
    }
    unseen = {
        "headlines: 7 emotions": emotions(data),
        "METR-LA: 20 sensors": forecast(speeds, 3),
        "Montevideo: 20 bus stops": forecast(inflow, 1),
        "digits: 16 coefficients": digits(data),
        "made-up: 2 factors, half missing": made_up(1, 300, 2, 1.0, 0.5),
    }
    return chosen_on, unseen


def measure(arguments):
    """Each loss's score on each fold, with clean and with noisy inputs."""
    dataset = prepare(**arguments, task="regression")
    losses = [Covariance(name=f"{strength:g}", settings=({"strength": strength},)) for strength in STRENGTHS]
    plan = plan_for(dataset, CompareOptions(losses=losses, folds=FOLDS, repeats=1, references=False))
    with plan.workers(RunOptions(jobs=1)) as workers:
        fits = fit(plan, workers)
    (rows, fold), random, metric = fits.held_out, np.random.default_rng(0), dataset.target.metric
    shape = dataset.features[rows].shape
    noise = (random.normal(size=shape) * (random.random(shape) < NOISY_SHARE)).astype(np.float32)
    # Jackknife pseudo-values, as in a study: a fold of eight mice has no R² of its own.
    weights, found = (fold != np.arange(-1, FOLDS)[:, None]).astype(float), {}
    for inputs, added in {"clean": 0 * noise, "noisy": noise}.items():
        scores = {}
        for name, fitted in fits.fitted.items():
            predicted = [
                fits.ensemble(name, [one]).predict(dataset.features[rows[fold == n]], added[fold == n])
                for n, one in enumerate(fitted)
            ]
            whole, *without = metric.score(
                Scored.under_each(weights, dataset.truth(rows), end_to_end(predicted))
            )
            scores[name] = (
                whole + (FOLDS - 1) * (torch.stack(without).mean() - torch.stack(without))
            ).numpy()
        ratio = np.mean(
            [len(test) / (len(train) + len(holdout)) for train, holdout, test in plan.splits.splits]
        )
        found[inputs] = PairedScores(scores, float(ratio), metric.sign, metric.bounds)
    return found, plan.options.network


def main():
    names, rows = [f"{strength:g}" for strength in STRENGTHS], {"clean": [], "noisy": []}
    for part, sets in zip(("chosen on", "unseen"), data_sets(data_folder(__doc__)), strict=True):
        found = {name: measure(arguments) for name, arguments in sets.items()}
        for inputs, own in rows.items():
            gains = {
                name: [scores[inputs].gain(loss, "mse") for loss in names]
                for name, (scores, _) in found.items()
            }
            for name, (scores, network) in found.items():
                cells = [f"{gain.mean:+.3f} ± {(gain.high - gain.low) / 2:.3f}" for gain in gains[name]]
                own.append([inputs, name, network, f"{scores[inputs].level('mse').mean:.3f}", *cells])
            means = np.mean([[gain.mean for gain in each] for each in gains.values()], 0)
            own.append([inputs, f"**{part}**", "", "", *(f"**{mean:+.3f}**" for mean in means)])
    header = ["inputs", "data", "network", "R² of mse", *(f"strength {name}" for name in names)]
    table = [dict(zip(header, row, strict=True)) for own in rows.values() for row in own]
    publish("dependent_targets", table, arguments="--data FOLDER")


if __name__ == "__main__":
    main()
