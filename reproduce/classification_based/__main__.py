"""CB1, CB2 and CB3 on eleven UCI tables, and CB3's search for wrong labels.

Add --part classical, longer, defaults or labels to run one alone. Each writes to a folder of its name.
"""

from collections.abc import Sequence

from reproduce.classification_based import classical, defaults, labels
from reproduce.common import parse_parts

PARTS = {
    "classical": (classical.reproduce, classical.SIZES),
    "longer": (classical.reproduce, classical.LONGER_SIZES),
    "defaults": (defaults.reproduce, defaults.SIZES),
    "labels": (labels.reproduce, labels.SIZES),
}


def main(argv: Sequence[str] | None = None) -> None:
    for name, run in parse_parts("classification_based", __doc__, PARTS, argv):
        reproduce, sizes = PARTS[name]
        reproduce(run, sizes[run.size])


if __name__ == "__main__":
    main()
