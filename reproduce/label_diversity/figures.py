"""The two figures. Bars are standard deviations over the seeds."""

from pathlib import Path

from matplotlib.figure import Figure


def against_one_head(data: dict, file: Path) -> None:
    """Each method's test MAE minus that of one head on the same seed, a panel for each data set."""
    figure = Figure(figsize=(11, 2.6 * -(-len(data) // 4)), layout="constrained")
    for position, (name, methods) in enumerate(data.items()):
        axes = figure.add_subplot(-(-len(data) // 4), 4, position + 1)
        gaps = {
            method: scores["mae_minus_one_head"] for method, scores in methods.items() if method != "one head"
        }
        means, deviations = ([gap[key] for gap in gaps.values()] for key in ("mean", "std"))
        axes.errorbar(means, list(gaps), xerr=deviations, fmt="o")
        axes.axvline(0, color="grey", linewidth=1)
        axes.set_title(f"{name} (one head: {methods['one head']['mae']['mean']:.3f})", fontsize=10)
        axes.invert_yaxis()
        axes.locator_params(axis="x", nbins=4)
        axes.tick_params(labelleft=position % 4 == 0)
    figure.supxlabel("test MAE minus that of one head (left is better)", fontsize=10)
    figure.savefig(file, dpi=80)


def against_heads(sweep: dict, methods: dict, file: Path) -> None:
    """Error and cost of random bins on the rotated digits, beside the two baselines."""
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    labels = {"mae": "test MAE, degrees", "step_ms": "CPU time of a training step, ms"}
    for axes, (score, label) in zip(figure.subplots(1, 2), labels.items(), strict=True):
        means, deviations = ([scores[score][key] for scores in sweep.values()] for key in ("mean", "std"))
        axes.errorbar(list(sweep), means, deviations, fmt="o-", label="random bins")
        for name, colour in ("one head", "C1"), ("squared error", "C2"):
            axes.axhline(methods[name][score]["mean"], color=colour, linestyle="--", label=name)
        axes.set(xscale="log", xlabel="heads of 10 bins", ylabel=label)
        axes.set_xticks(list(sweep), list(map(str, sweep)))
    axes.set_ylim(bottom=0)
    axes.legend()
    figure.savefig(file, dpi=80)
