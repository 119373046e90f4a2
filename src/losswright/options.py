"""Every option's name, default and help text, for the command, the functions and the estimators alike.

``losswright --help`` reads this file, so it imports only the standard library.
"""

import math
import os
from collections.abc import Sequence
from dataclasses import Field, dataclass, field, fields
from numbers import Integral, Real
from typing import Any, get_args

from losswright.errors import InputError

TASKS = ("classification", "ordinal", "regression")
# The command takes these lists as a,b. It takes the others by repeating the flag, since names may hold commas.
COMMA_LISTS = ("hidden", "learning_rates", "order", "losses")
# These change how long a study takes and where it is kept, not what it finds.
INCIDENTAL = ("jobs", "cluster", "out")
# The pretrained models that are recommended. Only the second is a default, since text needs no download.
TEXT_ENCODER, IMAGE_ENCODER = "intfloat/e5-small-v2", "facebook/dinov2-small"
_OTHER_FLAGS = {"views": "--view", "n_components": "--components"}


def option(
    default: Any,
    help: str,
    *,
    least: float | None = None,
    below: float = math.inf,
    choices: Sequence[str] = (),
    once: bool = False,
) -> Any:
    """A dataclass field with its help text and the values that :func:`check` allows.

    The command refuses a second flag for an option that is ``once``, where it would otherwise replace the first.
    """
    return field(
        default=default,
        metadata={"help": help, "least": least, "below": below, "choices": choices, "once": once},
    )


@dataclass(kw_only=True, eq=False, repr=False)
class ColumnOptions:
    """Which columns hold texts or pictures, and what reads them."""

    free_text: Sequence[str] = option((), "A column of free text. By default, each that reads like one.")
    image: Sequence[str] = option(
        (), "A column of pictures' paths. By default, each that names picture files."
    )
    text_encoder: str | None = option(
        None,
        f"A pretrained model for free text: a Hugging Face name, such as {TEXT_ENCODER}, or a folder.",
        once=True,
    )
    image_encoder: str | None = option(None, f"The same for pictures. By default {IMAGE_ENCODER}.", once=True)


@dataclass(kw_only=True, eq=False, repr=False)
class TrainingOptions(ColumnOptions):
    """How each network is built and trained. The architecture settles the options that are left as None."""

    network: str | None = option(None, "The architecture. By default, the one that suits the data.")
    hidden: Sequence[int] | None = option(None, "Units in each hidden layer.", least=1)
    activation: str | None = option(None, "The hidden units' function.", choices=("relu", "sigmoid", "silu"))
    dropout: float | None = option(None, "The share of hidden units left out of each step.", least=0, below=1)
    batch_size: int | None = option(
        None, "Rows a step. By default more on larger tables, and 256 for views.", least=1
    )
    epochs: int | None = option(None, "The most passes over the training rows.", least=1)
    patience: int | None = option(
        20, "Stop after this many epochs without a better hold-out score; 0 trains every epoch.", least=0
    )
    learning_rates: Sequence[float] | None = option(
        None, "One candidate for each rate; a hold-out picks among them.", least=1e-12
    )
    schedule: str | None = option(
        None,
        "How the rate changes. With cosine, it rises briefly and then falls to 0 at the last epoch.",
        choices=("constant", "cosine"),
    )
    weight_decay: float | None = option(None, "The optimiser's weight decay, for every loss.", least=0)
    averaging: float | None = option(
        None, "Predict with a moving average of the weights over about this many epochs; 0 does not.", least=0
    )
    optimizer: str = option("adamw", "The optimiser.", choices=("adamw", "sgd"))
    momentum: float = option(0.9, "The momentum of sgd.", least=0)
    beta2: float | None = option(
        None, "How slowly adamw forgets the size of past gradients.", least=0, below=1
    )
    seed: int = option(0, "Seeds the splits, the initial weights and the batches.", least=0)
    device: str = option("cpu", "Where to encode and train: cpu, cuda or cuda:N.")

    def to_dict(self) -> dict[str, Any]:
        """The training options alone, as JSON holds them."""
        own = {spec.name: getattr(self, spec.name) for spec in fields(TrainingOptions)}
        own |= {name: os.fspath(value) for name, value in own.items() if isinstance(value, os.PathLike)}
        return own | {"network": getattr(self.network, "__name__", self.network)}


@dataclass(kw_only=True, eq=False, repr=False)
class SupervisedOptions(TrainingOptions):
    """What networks that learn from labels add."""

    metric: str | None = option(
        None,
        "accuracy (default for classes), balanced-accuracy, macro-f1, roc-auc, log-loss, "
        "mae (default for ordinal targets), quadratic-kappa, rmse (default for a number) or r2 (default for several).",
    )
    trusted: Sequence[str] = option((), "Sources whose labels are right. Only their rows are scored.")


@dataclass(kw_only=True, eq=False, repr=False)
class RunOptions:
    """What every study takes."""

    group: str | None = option(
        None,
        "A column whose rows stay on one side of every split. By default, one that names repeated subjects; "
        "none turns that off.",
        once=True,
    )
    jobs: int | None = option(None, "Worker processes, one thread each. By default one a core.", least=1)
    cluster: str | None = option(None, "The address of a Dask scheduler to train on.")
    out: str | None = option(None, "The folder for the results. An interrupted study goes on from there.")


@dataclass(kw_only=True, eq=False, repr=False)
class TableOptions:
    """What the labels are, and which columns are features."""

    task: str | None = option(None, "The kind of label. Guessed by default.", choices=TASKS)
    order: Sequence[str] = option((), "The levels of an ordinal target, lowest first.")
    drop: Sequence[str] = option((), "Columns that are no features.")
    keep: Sequence[str] = option((), "Columns that are features, even if they look like ids.")


@dataclass(kw_only=True, eq=False, repr=False)
class LabelOptions:
    """Where the labels are, if an item may have several, and which of them someone has checked."""

    item: str | None = option(None, "The column that says which item a label is for.", once=True)
    raters: Sequence[str] = option(
        (), "Columns of labels, one a rater, such as 'rater_*'. In place of --target and --source."
    )
    items: str | None = option(
        None, "A second file with the items' features, texts or pictures, joined on --item.", once=True
    )
    verified: Sequence[str] = option(
        (), "A column, or a filled-in review.csv, of labels that someone has checked; empty where nobody has."
    )


@dataclass(kw_only=True, eq=False, repr=False)
class AuditOptions(LabelOptions, TableOptions, RunOptions, TrainingOptions):
    """What an audit of labels adds."""

    target: str | None = option(None, "The column that holds the labels.", once=True)
    source: str | None = option(None, "The column that says who or what gave each label.", once=True)


@dataclass(kw_only=True, eq=False, repr=False)
class CompareOptions(LabelOptions, TableOptions, SupervisedOptions, RunOptions):
    """What a comparison of losses adds."""

    target: Sequence[str] = option(
        (),
        "The column that holds the labels. Several, or a pattern such as 'gas_*', are learned by one model.",
    )
    source: str | None = option(
        None, "The column that says who or what gave each label. Adds the losses that use it.", once=True
    )
    time: str | None = option(
        None,
        "A column of dates or times: train on the past, score on what follows. By default, one under which "
        "random folds would flatter; none turns that off.",
        once=True,
    )
    weight: str | None = option(
        None, "A column that says how much each row counts, in training and in the scores.", once=True
    )
    class_weight: str | None = option(
        None, "How much each class counts: balanced, or a list such as yes=5,no=1.", once=True
    )
    test: str | None = option(
        None, "A separate file to score each loss's model on. It chooses nothing.", once=True
    )
    losses: Sequence[str] = option((), "The losses to set against the baseline. By default all that apply.")
    save: str | None = option(
        None, "The loss whose model is saved. By default the recommended one.", once=True
    )
    folds: int | None = option(
        None, "Folds of cross-validation; 1 is one split. By default 10, and 5 on large tables.", least=1
    )
    repeats: int | None = option(None, "Repeats of it. By default 3, and 1 on large tables.", least=1)
    time_limit: float | None = option(None, "Seconds to train for. Every loss gets the same splits.", least=0)
    robustness: bool = option(False, "Also vary weights, order, sample, rate, width and noise.")
    references: bool = option(True, "Also score a dummy, a linear model and boosted trees.")


@dataclass(kw_only=True, eq=False, repr=False)
class ViewOptions(TrainingOptions):
    """What Deep CCA adds."""

    views: Sequence[Any] = option((), "One view's columns: a pattern such as 'gene_*', or names with commas.")
    n_components: int | None = option(
        None, "The size of the shared space. By default 10, or fewer on a small table.", least=1
    )


@dataclass(kw_only=True, eq=False, repr=False)
class CorrelateOptions(ViewOptions, RunOptions):
    """What a study of views adds."""

    losses: Sequence[str] = option(
        (),
        "The losses to set against linear CCA. deep-cca always runs; by default so do eckart-young and infonce.",
    )
    folds: int = option(5, "Folds of cross-validation.", least=2)


def flag(name: str) -> str:
    """An option as the command spells it."""
    return _OTHER_FLAGS.get(name, "--" + name.replace("_", "-"))


def is_list(spec: Field[Any]) -> bool:
    """Whether the option takes several values."""
    return isinstance(spec.default, tuple) or spec.name in COMMA_LISTS


def comma_list(spec: Field[Any], text: str) -> tuple[Any, ...]:
    """``a,b`` as the items of one of ``COMMA_LISTS``."""
    (item,) = get_args(get_args(spec.type)[0] if spec.default is None else spec.type)
    try:
        return tuple(item(part.strip()) for part in text.split(","))
    except ValueError as error:
        raise InputError(
            f"{flag(spec.name)} takes numbers with commas between them; got {text!r}."
        ) from error


def check(options: Any) -> None:
    """Refuse a value outside its option's range or choices."""
    for spec in fields(options):
        value = getattr(options, spec.name)
        least, choices = spec.metadata.get("least"), spec.metadata.get("choices")
        if value is None and "None" in str(spec.type):
            continue
        if choices and value not in choices:
            raise InputError(f"{flag(spec.name)} must be one of {', '.join(choices)}; got {value!r}.")
        if least is None:
            continue
        kind, noun = (Integral, "whole number") if "int" in str(spec.type) else (Real, "number")
        several, below = is_list(spec), spec.metadata["below"]
        items = list(value) if several and hasattr(value, "__iter__") else [] if several else [value]
        if not items or not all(isinstance(item, kind) and least <= item < below for item in items):
            wanted = f"one or more {noun}s" if several else f"a {noun}"
            bound = "above 0" if 0 < least < 1 else f"of {least} or more"
            bound += f", and below {below}" * (below < math.inf)
            raise InputError(f"{flag(spec.name)} must be {wanted} {bound}; got {value!r}.")
