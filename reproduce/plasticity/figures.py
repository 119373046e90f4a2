"""What the two rules did to each source."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from reproduce.plasticity.tables import Music
from reproduce.plasticity.training import Outcome

RULES = ("published", "safe")


def draw_weights(panels: Mapping[str, tuple[Mapping[str, Outcome], int]], steps: int, file: Path) -> None:
    """A column for each title, with each rule's outcome and the number of wrong sources, which come first."""
    figure = Figure(figsize=(2.7 * len(panels), 4.2), layout="constrained")
    grid = figure.subplots(len(RULES), len(panels), sharex=True, sharey=True)
    for column, (title, (outcomes, wrong)) in zip(grid.T, panels.items(), strict=True):
        for axes, rule in zip(column, RULES, strict=True):
            weights = np.array(outcomes[rule].weights)
            at = np.linspace(0, steps, len(weights) + 1)[1:]
            for source, line in enumerate(weights.T):
                axes.plot(at, line, color="tab:red" if source < wrong else "tab:blue", alpha=0.7)
        column[0].set_title(title, fontsize=10)
        column[-1].set_xlabel("step")
    for axes, rule in zip(grid[:, 0], RULES, strict=True):
        axes.set_ylabel(f"weight, {rule} rule")
    figure.suptitle("Each line is a source: red has wrong labels, blue has right ones", fontsize=10)
    figure.savefig(file, dpi=80)


def draw_annotators(music: Music, weights: Mapping[str, np.ndarray], file: Path) -> None:
    figure = Figure(figsize=(7.5, 3.2), layout="constrained")
    for axes, rule in zip(figure.subplots(1, len(RULES), sharey=True), RULES, strict=True):
        axes.scatter(100 * music.accuracy, weights[rule], s=8 + music.rows, alpha=0.5)
        axes.set(title=f"{rule} rule", xlabel="annotator's true accuracy, %", ylabel="final weight")
        axes.margins(0.08)
    figure.supxlabel("Area grows with the annotator's number of labels; mean over seeds", fontsize=9)
    figure.savefig(file, dpi=80)
