"""Made-up votes whose truth is known."""

import numpy as np
from scipy.special import softmax

from losswright.labels import Votes


def crowd(accuracies, items=600, classes=3, each=3, seed=0):
    """Votes by independent sources that err at random, and the true classes."""
    random = np.random.default_rng(seed)
    truth = random.integers(classes, size=items)
    source = random.random((items, len(accuracies))).argsort(1)[:, :each].ravel()
    item = np.repeat(np.arange(items), each)
    wrong = random.random(len(item)) > np.array(accuracies)[source]
    answer = (truth[item] + wrong * random.integers(1, classes, len(item))) % classes
    return Votes.of(item, source, answer), truth


def forecasts(truth, classes, separation, seed=1):
    """The exact class probabilities given features that are normal about each class's corner."""
    features = (
        np.random.default_rng(seed).normal(size=(len(truth), classes)) + separation * np.eye(classes)[truth]
    )
    return softmax(separation * features, axis=1)


def alone(labels):
    return Votes.of(np.arange(len(labels)), np.zeros(len(labels)), labels)
