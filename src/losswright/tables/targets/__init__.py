"""The kinds of target, one a file. Each owns its encoding, strata, calibration, decoding and metrics."""

from losswright.tables.targets.base import Label, State, Target
from losswright.tables.targets.classes import Classes
from losswright.tables.targets.levels import Levels
from losswright.tables.targets.number import Number
from losswright.tables.targets.several import Several
from losswright.tables.targets.tags import Tag, Tags
from losswright.tables.targets.views import Views

KINDS: dict[str, type[Target]] = {kind.task: kind for kind in (Classes, Levels, Number)}

__all__ = [
    "KINDS",
    "Classes",
    "Label",
    "Levels",
    "Number",
    "Several",
    "State",
    "Tag",
    "Tags",
    "Target",
    "Views",
]
