"""The few lines of PyTorch that train with a recipe's loss and a chosen setting."""

import re
from collections.abc import Sequence

from losswright.engine.rates import WARM_UP
from losswright.recipes import Recipe, Setting, Usage
from losswright.training.plan import Plan
from losswright.training.trials import Setup

_IMPORTS = {
    "math": "import math",
    "torch": "import torch",
    "F": "import torch.nn.functional as F",
    "nn": "from torch import nn",
    "swa_utils": "from torch.optim import swa_utils",
}


def snippet(plan: Plan, recipe: Recipe, setting: Setting, epochs: int) -> str | None:
    """A script that runs as it stands, on random stand-in data. None if the recipe does not say how."""
    if (usage := recipe.usage(plan.problem, setting)) is None:
        return None
    target, inputs = plan.dataset.target, plan.dataset.features[0].size
    batches = f"torch.randperm(len(x)).split({plan.options.batch_size}):"
    return _script(
        [usage.imports],
        *_definitions(plan, recipe),
        [
            f"# Stand-ins for your standardised features and {target.example.meaning}.",
            f"x, y = torch.randn(256, {inputs}), {target.example.labels.format(outputs=target.outputs)}",
        ],
        [
            usage.before_model,
            f"model = {plan.network(recipe).source(usage.width or str(target.outputs))}",
            usage.after_model,
            *_loop(plan, recipe, setting, epochs, batches, "model(x[rows])", usage),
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
        [usage.imports, "from losswright import fit_cca"],
        *_definitions(plan, recipe),
        _stand_in_views(plan, 2 * size),
        [
            usage.before_model,
            f"model = {plan.network(recipe).source(str(plan.dataset.target.outputs))}",
            *_loop(plan, recipe, setting, epochs, batches, outputs, usage),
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
    return _script(["from losswright import fit_cca"], _stand_in_views(plan, 256), [fit])


def _definitions(plan: Plan, recipe: Recipe) -> list[list[str]]:
    return [[text.strip()] for text in dict.fromkeys(plan.network(recipe).definitions)]


def _stand_in_views(plan: Plan, rows: int) -> list[str]:
    widths = tuple(view.shape[0] for view in plan.dataset.inputs.views)
    return [
        "# Stand-ins for your standardised views.",
        f"views = [torch.randn({rows}, width) for width in {widths}]",
    ]


def _loop(
    plan: Plan, recipe: Recipe, setting: Setting, epochs: int, batches: str, outputs: str, usage: Usage
) -> list[str]:
    schedule = Setup(recipe, plan.network(recipe), plan.problem, plan.options).schedule()
    decay = setting.get("weight_decay", 0) + (plan.options.weight_decay or 0)
    kind, own = "AdamW", f", betas=(0.9, {schedule.beta2:g})" * (schedule.beta2 != 0.999)
    if schedule.momentum is not None:
        kind, own = "SGD", f", momentum={schedule.momentum}"
    rates = f"lr={setting['learning_rate']:g}, weight_decay={decay:g}"
    trained = (
        f"[*model.parameters(), *{usage.parameters}.parameters()]"
        if usage.parameters
        else "model.parameters()"
    )
    before = [f"optimizer = torch.optim.{kind}({trained}, {rates}{own})"]
    step, after = ["optimizer.zero_grad()", "loss.backward()", "optimizer.step()"], []
    if schedule.cosine:
        before += [
            f"steps = {schedule.epochs} * len({batches.partition(':')[0]})",
            f"rise = math.ceil({WARM_UP} * steps)",
            "share = lambda n: min(1, (n + 1) / rise) * (1 + math.cos(math.pi * n / steps)) / 2",
            "scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, share)",
        ]
        step.append("scheduler.step()")
    if schedule.averaging:
        rule = f"swa_utils.get_ema_multi_avg_fn({1 - schedule.newest_share:.6g})"
        before.append(f"average = swa_utils.AveragedModel(model, multi_avg_fn={rule})")
        step.append("average.update_parameters(model)")
        after.append("model = average.module")
    step = [f"outputs = {outputs}", f"loss = {usage.loss}", *step]
    loop = [
        f"for epoch in range({epochs}):",
        f"    for rows in {batches}",
        *(8 * " " + line for line in step),
    ]
    return [*before, *loop, *after, "model.eval()"]


def _script(*paragraphs: Sequence[str]) -> str:
    """The paragraphs, after the imports that they need."""
    body = "\n\n".join(filter(None, ("\n".join(filter(None, lines)) for lines in paragraphs)))
    imports = [line for name, line in _IMPORTS.items() if re.search(rf"(?<![\w.]){name}\.", body)]
    return "\n".join([*imports, "", body, ""])
