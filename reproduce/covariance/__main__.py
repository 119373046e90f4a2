"""Covariance Loss on traffic, MNIST and CIFAR-10.

Add --part traffic, mnist, cifar10 or cost to run one experiment alone. Each writes to a folder of its name.
"""

from collections.abc import Sequence

from reproduce.common import parse_parts
from reproduce.covariance import cifar10, cost, mnist, traffic

PARTS = {"traffic": traffic, "mnist": mnist, "cifar10": cifar10, "cost": cost}


def main(argv: Sequence[str] | None = None) -> None:
    for name, run in parse_parts("covariance", __doc__, PARTS, argv):
        run.save(PARTS[name].reproduce(run, PARTS[name].SIZES[run.size]))


if __name__ == "__main__":
    main()
