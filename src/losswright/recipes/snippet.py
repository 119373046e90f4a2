"""The few lines of PyTorch that train with a recipe's loss and a chosen setting."""

from itertools import pairwise

from losswright.options import TrainingOptions
from losswright.recipes.base import Problem, Recipe, Setting

_ACTIVATIONS = {"relu": "nn.ReLU()", "sigmoid": "nn.Sigmoid()"}


def snippet(
    recipe: Recipe, problem: Problem, setting: Setting, options: TrainingOptions, inputs: int, epochs: int
) -> str | None:
    """A script that runs as it stands, on random stand-in data. None if the recipe does not say how."""
    usage = recipe.usage(problem, setting)
    if usage is None:
        return None
    classes = len(problem.levels)
    if classes:
        target, meaning, predict = f"torch.randint({classes}, (256,))", "classes from 0", "model(x).argmax(1)"
    else:
        target, meaning, predict = "torch.randn(256)", "standardised targets", "model(x)[:, 0]"
    sizes = ["x.shape[1]", *options.hidden, usage.width or classes or 1]
    layers = f", {_ACTIVATIONS[options.activation]}, ".join(
        f"nn.Linear({a}, {b})" for a, b in pairwise(sizes)
    )
    pace = f"lr={setting['learning_rate']:g}, weight_decay={setting.get('weight_decay', 0):g}"
    kind, pace = (
        ("SGD", f"{pace}, momentum={options.momentum}") if options.optimizer == "sgd" else ("AdamW", pace)
    )
    paragraphs = [
        ["import torch", "import torch.nn.functional as F" * ("F." in usage.loss), "from torch import nn"],
        [usage.imports],
        [
            f"# Stand-ins for your standardised features and {meaning}.",
            f"x, y = torch.randn(256, {inputs}), {target}",
        ],
        [
            usage.before_model,
            f"model = nn.Sequential({layers})",
            usage.after_model,
            f"optimizer = torch.optim.{kind}(model.parameters(), {pace})",
            f"for epoch in range({epochs}):",
            f"    for rows in torch.randperm(len(x)).split({options.batch_size}):",
            "        outputs = model(x[rows])",
            f"        loss = {usage.loss}",
            "        optimizer.zero_grad()",
            "        loss.backward()",
            "        optimizer.step()",
            f"predictions = {usage.predict or predict}",
        ],
    ]
    return "\n\n".join(filter(None, ("\n".join(filter(None, lines)) for lines in paragraphs))) + "\n"
