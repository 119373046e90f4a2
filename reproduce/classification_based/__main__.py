"""CB1, CB2 and CB3 on eleven UCI tables, and CB3's search for wrong labels.

Add --part classical, longer, defaults or labels to run one alone. Each writes to a folder of its name.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace

from reproduce.classification_based import classical, defaults, labels
from reproduce.common import parse

PARTS = {
    "classical": (classical.reproduce, classical.SIZES),
    "longer": (classical.reproduce, classical.LONGER_SIZES),
    "defaults": (defaults.reproduce, defaults.SIZES),
    "labels": (labels.reproduce, labels.SIZES),
}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m reproduce.classification_based", add_help=False)
    parser.add_argument("--part", choices=PARTS, action="append")
    chosen, others = parser.parse_known_args(argv)
    run = parse("classification_based", __doc__, others)
    for name in chosen.part or PARTS:
        part = replace(run, out=run.out / name)
        part.out.mkdir(exist_ok=True)
        reproduce, sizes = PARTS[name]
        reproduce(part, sizes[run.size])


if __name__ == "__main__":
    main()
