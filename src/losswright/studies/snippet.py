"""The few lines of PyTorch that train with a recipe's loss and a chosen setting."""

from collections.abc import Sequence

from losswright.options import TrainingOptions
from losswright.recipes import Recipe, Setting
from losswright.training.plan import Plan


def snippet(plan: Plan, recipe: Recipe, setting: Setting, epochs: int) -> str | None:
    """A script that runs as it stands, on random stand-in data. None if the recipe does not say how."""
    if (usage := recipe.usage(plan.problem, setting)) is None:
        return None
    target, inputs = plan.dataset.target, plan.dataset.features[0].size
    batches = f"torch.randperm(len(x)).split({plan.options.batch_size}):"
    return _script(
        ["import torch", "import torch.nn.functional as F" * ("F." in usage.loss), "from torch import nn"],
        [usage.imports],
        [
            f"# Stand-ins for your standardised features and {target.example.meaning}.",
            f"x, y = torch.randn(256, {inputs}), {target.example.labels.format(outputs=target.outputs)}",
        ],
        [
            usage.before_model,
            f"model = {plan.network(recipe).source(usage.width or str(target.outputs))}",
            usage.after_model,
            *_loop(plan.options, setting, epochs, batches, "model(x[rows])", usage.loss),
            f"predictions = {usage.predict or target.example.predict}",
        ],
    )


def views_snippet(plan: Plan, recipe: Recipe, setting: Setting, epochs: int) -> str | None:
    """The same for a loss on several views."""
    if (usage := recipe.usage(plan.problem, setting)) is None:
        return None
    size, outputs = plan.options.batch_size or 1, "[tower(x[rows]) for tower, x in zip(model, views)]"
    batches = f"torch.randperm(len(views[0])).unfold(0, {size}, {size}):  # whole batches only"
    return _script(
        ["import torch", "from torch import nn"],
        [usage.imports, "from losswright import fit_cca"],
        _stand_in_views(plan, 2 * size),
        [
            usage.before_model,
            f"model = {plan.network(recipe).source(str(plan.dataset.target.outputs))}",
            *_loop(plan.options, setting, epochs, batches, outputs, usage.loss),
            "outputs = [tower(x).detach() for tower, x in zip(model, views)]",
            "embeddings = fit_cca(*outputs)(*outputs)",
        ],
    )


def linear_snippet(plan: Plan, ridge: float) -> str:
    """The same for linear CCA."""
    components = min(
        plan.dataset.target.outputs, sorted(view.shape[0] for view in plan.dataset.inputs.views)[-2]
    )
    fit = f"embeddings = fit_cca(*views, k={components}, epsilon={ridge:g})(*views)"
    return _script(["import torch"], ["from losswright import fit_cca"], _stand_in_views(plan, 256), [fit])


def _stand_in_views(plan: Plan, rows: int) -> list[str]:
    widths = tuple(view.shape[0] for view in plan.dataset.inputs.views)
    return [
        "# Stand-ins for your standardised views.",
        f"views = [torch.randn({rows}, width) for width in {widths}]",
    ]


def _loop(
    options: TrainingOptions, setting: Setting, epochs: int, batches: str, outputs: str, loss: str
) -> list[str]:
    rates = f"lr={setting['learning_rate']:g}, weight_decay={setting.get('weight_decay', 0):g}"
    kind, momentum = (
        ("SGD", f", momentum={options.momentum}") if options.optimizer == "sgd" else ("AdamW", "")
    )
    return [
        f"optimizer = torch.optim.{kind}(model.parameters(), {rates}{momentum})",
        f"for epoch in range({epochs}):",
        f"    for rows in {batches}",
        f"        outputs = {outputs}",
        f"        loss = {loss}",
        "        optimizer.zero_grad()",
        "        loss.backward()",
        "        optimizer.step()",
    ]


def _script(*paragraphs: Sequence[str]) -> str:
    return "\n\n".join(filter(None, ("\n".join(filter(None, lines)) for lines in paragraphs))) + "\n"
