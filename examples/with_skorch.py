"""Label diversity predicts grades from 0 to 9, in a scikit-learn pipeline through skorch."""

import numpy as np
import torch
from sklearn.datasets import make_friedman1
from sklearn.metrics import log_loss, mean_absolute_error
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from skorch import NeuralNetClassifier
from torch import nn

from losswright import LabelDiversityLoss

torch.manual_seed(0)
x, quality = make_friedman1(1500, noise=1, random_state=0)
x = x.astype(np.float32)
grades = np.digitize(quality, np.quantile(quality, np.arange(1, 10) / 10))

# skorch predicts the position of the likeliest class, so the classes are numbered from 0.
criterion = LabelDiversityLoss.for_classes(range(10))
network = NeuralNetClassifier(
    nn.Sequential(nn.Linear(10, 64), nn.ReLU(), nn.Linear(64, criterion.out_features)),
    criterion=criterion,
    # The outputs are several heads' logits. This turns them into one probability a grade.
    predict_nonlinearity=criterion.predict_proba,
    optimizer=torch.optim.Adam,
    lr=0.01,
    max_epochs=25,
    iterator_train__shuffle=True,
    verbose=0,
)

pipeline = make_pipeline(StandardScaler(), network)
chances = cross_val_predict(pipeline, x, grades, cv=3, method="predict_proba")

print(f"error of always guessing 5: {np.abs(grades - 5).mean():.2f}")
print(f"error of the likeliest grade: {mean_absolute_error(grades, chances.argmax(1)):.2f}")
print(f"log loss: {log_loss(grades, chances):.2f}")
