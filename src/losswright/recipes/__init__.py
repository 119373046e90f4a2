"""How each loss trains a network. A new loss needs a file here and a place in ``BUILT_IN``."""

from collections.abc import Sequence
from difflib import get_close_matches

from losswright.errors import InputError
from losswright.options import TASKS
from losswright.recipes.base import (
    Batch,
    Caption,
    Columns,
    Loss,
    Problem,
    Recipe,
    Setting,
    State,
    TrainedNetwork,
    Usage,
)
from losswright.recipes.baselines import GCE, MSE, SSE, CrossEntropy, Huber, LabelSmoothing, WeightDecay
from losswright.recipes.classification_based import CB1, CB2, CB3
from losswright.recipes.corn import CORN
from losswright.recipes.covariance import Covariance
from losswright.recipes.crowds import Annotator, Consensus
from losswright.recipes.label_diversity import HLGauss, LabelDiversity, OneHead
from losswright.recipes.plasticity import LAP
from losswright.recipes.several import serving as serving
from losswright.recipes.views import DCCA, EckartYoung, InfoNCE

__all__ = [
    "Batch",
    "Caption",
    "Columns",
    "Loss",
    "Problem",
    "Recipe",
    "Setting",
    "State",
    "TrainedNetwork",
    "Usage",
]

# A task's baseline is the first that serves it.
BUILT_IN = {
    recipe.name: recipe
    for recipe in (
        *(CrossEntropy, MSE, SSE, WeightDecay, LabelSmoothing, GCE, Huber),
        *(CB1, CB2, CB3, CORN, OneHead, HLGauss, LabelDiversity, Covariance),
        *(LAP, Annotator, Consensus),
        *(DCCA, EckartYoung, InfoNCE),
    )
}


def find_recipe(
    loss: str | Recipe | type[Recipe], task: str, has_sources: bool, has_consensus: bool = False
) -> Recipe:
    """The recipe that a user named or gave, if it suits the data."""
    if isinstance(loss, str):
        if (known := BUILT_IN.get(loss.strip().lower().replace("_", "-"))) is None:
            nearest = "".join(f" Did you mean {name}?" for name in get_close_matches(loss, BUILT_IN, 1))
            raise InputError(f"There is no loss {loss!r}.{nearest} For {task} there are {_names(task)}.")
        loss = known
    recipe = loss() if isinstance(loss, type) and issubclass(loss, Recipe) else loss
    if not isinstance(recipe, Recipe) or not recipe.name or not recipe.tasks:
        raise InputError(
            f"A loss must be a name, or a losswright.Recipe with a name and tasks; got {loss!r}."
        )
    if task not in recipe.tasks:
        other_task = ", or set --task" * ({task, *recipe.tasks} <= {*TASKS})
        raise InputError(
            f"The loss {recipe.name} does not serve {task}. Choose from {_names(task)}{other_task}."
        )
    if "sources" in recipe.columns and not has_sources:
        raise InputError(f"The loss {recipe.name} needs each label's source: pass --source.")
    if "consensus" in recipe.columns and not has_consensus:
        raise InputError(
            f"The loss {recipe.name} is for a study in which many items have labels by several sources."
        )
    return recipe


def choose_recipes(
    losses: Sequence[str | Recipe], task: str, has_sources: bool, has_consensus: bool = False
) -> list[Recipe]:
    """The baseline, then the given losses, or else every one that suits the data.

    People with crowd labels train on their consensus, so that is the baseline wherever there is one.
    """
    lacking = {column for column, has in (("sources", has_sources), ("consensus", has_consensus)) if not has}
    suitable = [
        recipe()
        for recipe in BUILT_IN.values()
        if task in recipe.tasks and lacking.isdisjoint(recipe.columns)
    ]
    chosen: dict[str, Recipe] = {
        recipe.name: recipe for recipe in [*[Consensus()] * has_consensus, suitable[0]]
    }
    for recipe in [find_recipe(loss, task, has_sources, has_consensus) for loss in losses] or suitable:
        if repr(chosen.setdefault(recipe.name, recipe)) != repr(recipe):
            raise InputError(f"Two different losses are named {recipe.name}. Give one another name.")
    return list(chosen.values())


def _names(task: str) -> str:
    return ", ".join(name for name, recipe in BUILT_IN.items() if task in recipe.tasks)
