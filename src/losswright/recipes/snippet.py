"""The few lines of PyTorch that train with a recipe's loss and a chosen setting."""

from collections.abc import Sequence
from itertools import pairwise

from losswright.options import TrainingOptions
from losswright.recipes.base import Problem, Recipe, Setting
from losswright.recipes.dcca import DCCA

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
    if problem.task == "ordinal":
        predict = "(model(x).softmax(1).cumsum(1) < 0.5).sum(1)  # the median level"
    paragraphs = [
        ["import torch", "import torch.nn.functional as F" * ("F." in usage.loss), "from torch import nn"],
        [usage.imports],
        [
            f"# Stand-ins for your standardised features and {meaning}.",
            f"x, y = torch.randn(256, {inputs}), {target}",
        ],
        [
            usage.before_model,
            f"model = {_layers('x', usage.width or classes or 1, options)}",
            usage.after_model,
            *_loop(options, setting, epochs, "x", "model(x[rows])", usage.loss),
            f"predictions = {usage.predict or predict}",
        ],
    ]
    return _script(paragraphs)


def views_snippet(
    widths: Sequence[int], components: int, options: TrainingOptions, rate: float, epochs: int
) -> str:
    """The same for Deep CCA."""
    outputs = "[tower(x[rows]) for tower, x in zip(model, views)]"
    paragraphs = [
        ["import torch", "from torch import nn"],
        ["from losswright import DCCALoss, fit_cca"],
        _stand_in_views(widths, 2 * (options.batch_size or 1)),
        [
            f"criterion = DCCALoss(epsilon={DCCA.epsilon:g})",
            f"model = nn.ModuleList({_layers('x', components, options)} for x in views)",
            *_loop(
                options,
                {"learning_rate": rate},
                epochs,
                "views[0]",
                outputs,
                "criterion(*outputs)",
                whole=True,
            ),
            "outputs = [tower(x).detach() for tower, x in zip(model, views)]",
            "embeddings = fit_cca(*outputs)(*outputs)",
        ],
    ]
    return _script(paragraphs)


def linear_snippet(widths: Sequence[int], components: int, ridge: float) -> str:
    """The same for linear CCA."""
    fit = f"embeddings = fit_cca(*views, k={components}, epsilon={ridge:g})(*views)"
    return _script(
        [["import torch"], ["from losswright import fit_cca"], _stand_in_views(widths, 256), [fit]]
    )


def _stand_in_views(widths: Sequence[int], rows: int) -> list[str]:
    return [
        "# Stand-ins for your standardised views.",
        f"views = [torch.randn({rows}, width) for width in {tuple(widths)}]",
    ]


def _layers(inputs: str, outputs: int | str, options: TrainingOptions) -> str:
    linear = (f"nn.Linear({a}, {b})" for a, b in pairwise([f"{inputs}.shape[1]", *options.hidden, outputs]))
    return f"nn.Sequential({f', {_ACTIVATIONS[options.activation]}, '.join(linear)})"


def _loop(
    options: TrainingOptions,
    setting: Setting,
    epochs: int,
    inputs: str,
    outputs: str,
    loss: str,
    whole: bool = False,
) -> list[str]:
    pace = f"lr={setting['learning_rate']:g}, weight_decay={setting.get('weight_decay', 0):g}"
    kind, pace = (
        ("SGD", f"{pace}, momentum={options.momentum}") if options.optimizer == "sgd" else ("AdamW", pace)
    )
    size = options.batch_size
    batches = f"unfold(0, {size}, {size}):  # whole batches only" if whole else f"split({size}):"
    return [
        f"optimizer = torch.optim.{kind}(model.parameters(), {pace})",
        f"for epoch in range({epochs}):",
        f"    for rows in torch.randperm(len({inputs})).{batches}",
        f"        outputs = {outputs}",
        f"        loss = {loss}",
        "        optimizer.zero_grad()",
        "        loss.backward()",
        "        optimizer.step()",
    ]


def _script(paragraphs: list[list[str]]) -> str:
    return "\n\n".join(filter(None, ("\n".join(filter(None, lines)) for lines in paragraphs))) + "\n"
