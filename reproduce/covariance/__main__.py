"""Covariance Loss on traffic, MNIST and CIFAR-10.

Add --part traffic, mnist, cifar10 or cost to run one experiment alone. Each writes to a folder of its name.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace

from reproduce.common import parse
from reproduce.covariance import cifar10, cost, mnist, traffic

PARTS = {"traffic": traffic, "mnist": mnist, "cifar10": cifar10, "cost": cost}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m reproduce.covariance", add_help=False)
    parser.add_argument("--part", choices=PARTS, action="append")
    chosen, others = parser.parse_known_args(argv)
    run = parse("covariance", __doc__, others)
    for name in chosen.part or PARTS:
        part = replace(run, out=run.out / name)
        part.out.mkdir(exist_ok=True)
        part.save(PARTS[name].reproduce(part, PARTS[name].SIZES[run.size]))


if __name__ == "__main__":
    main()
