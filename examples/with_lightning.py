"""Covariance Loss pulls the features of different digits apart, in a Lightning module."""

import lightning
import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, random_split

from losswright import CovarianceLoss


class Classifier(lightning.LightningModule):
    def __init__(self, strength):
        super().__init__()
        self.save_hyperparameters()
        self.body = nn.Sequential(nn.Linear(64, 64), nn.ReLU())
        self.head = nn.Linear(64, 10)
        self.penalty = CovarianceLoss(self.head, strength)  # sees the features as they enter the head

    def training_step(self, batch):
        x, y = batch
        return nn.functional.cross_entropy(self.head(self.body(x)), y) + self.penalty(y)

    def test_step(self, batch):
        x, y = batch
        features = self.body(x)
        directions = nn.functional.normalize(features)
        self.log("accuracy", (self.head(features).argmax(1) == y).float().mean())
        self.log("cosine between classes", (directions @ directions.T)[y[:, None] != y].mean())

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=0.01)


pixels, digits = load_digits(return_X_y=True)
rows = TensorDataset(torch.tensor(pixels / 16).float(), torch.tensor(digits))
train, test = random_split(rows, [0.75, 0.25], torch.Generator().manual_seed(0))

for strength in (0, 10):
    lightning.seed_everything(0)
    trainer = lightning.Trainer(max_epochs=10, accelerator="cpu", logger=False, enable_model_summary=False)
    trainer.fit(Classifier(strength), DataLoader(train, batch_size=64, shuffle=True))

    model = Classifier.load_from_checkpoint(trainer.checkpoint_callback.best_model_path)
    [scores] = trainer.test(model, DataLoader(test, batch_size=len(test)), verbose=False)
    for name, score in scores.items():
        print(f"{name} at strength {strength}: {score:.3f}")
