"""Label diversity with its Linear, forward and backward, beside one Linear and one cross-entropy a head."""

import torch
import torch.nn.functional as F
from torch import nn

from benchmarks.harness import duration, publish, race, ratio
from losswright import LabelDiversityLoss

HEADS, BINS = 30, 20
TARGETS = {32: "3x", 256: "1.8x", 4096: "1x"}


def compare(batch: int, hidden: int) -> dict[str, object]:
    loss = LabelDiversityLoss.random(0, 100, heads=HEADS, bins=BINS)
    joint = nn.Linear(hidden, loss.out_features)
    heads = nn.ModuleList(nn.Linear(hidden, BINS) for _ in range(HEADS))
    for head, weight, bias in zip(heads, joint.weight.split(BINS), joint.bias.split(BINS), strict=True):
        head.load_state_dict({"weight": weight, "bias": bias})
    features, target = torch.randn(batch, hidden, requires_grad=True), 100 * torch.rand(batch)
    edges = loss.bins.edges.float().unbind()
    our_leaves, their_leaves = [features, *joint.parameters()], [features, *heads.parameters()]

    def ours() -> torch.Tensor:
        return torch.autograd.grad(loss(joint(features), target), our_leaves)[0]

    def find_labels() -> list[torch.Tensor]:
        return [torch.bucketize(target, own) for own in edges]

    def theirs(labels: list[torch.Tensor]) -> torch.Tensor:
        total = sum(F.cross_entropy(head(features), own) for head, own in zip(heads, labels, strict=True))
        return torch.autograd.grad(total / HEADS, their_leaves)[0]

    def linear_alone() -> torch.Tensor:
        return torch.autograd.grad(joint(features), our_leaves, upstream)[0]

    stored, upstream = find_labels(), torch.randn(batch, loss.out_features)
    torch.testing.assert_close(batch * ours(), batch * theirs(stored))
    peers = {"stored": lambda: theirs(stored), "found": lambda: theirs(find_labels())}
    times = race({"ours": ours, "linear": linear_alone, **peers}, seconds=1.2)
    return {
        "batch": batch,
        "heads x bins": f"{HEADS} x {BINS}",
        "features": hidden,
        "LabelDiversityLoss": duration(times["ours"]),
        "of which the Linear": duration(times["linear"]),
        "speed-up over head by head, its labels stored (range)": ratio(times, "stored", "ours"),
        "its labels found each step, as ours are": ratio(times, "found", "ours"),
        "target": TARGETS[batch],
    }


if __name__ == "__main__":
    torch.manual_seed(0)
    publish("label_diversity", [compare(batch, hidden) for batch in TARGETS for hidden in (64, 128, 512)])
