"""The options and the result file that every reproduction shares."""

import argparse
import json
import platform
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import torch


@dataclass(frozen=True)
class Run:
    """What the command line asked for."""

    data: Path
    out: Path
    device: str
    size: Literal["quick", "default", "full"]

    def save(self, results: Mapping[str, object]) -> None:
        """Write ``results.json``, with what is needed to repeat it."""
        setup = {"size": self.size, "device": self.device, "machine": platform.machine()}
        record = {**setup, "torch": torch.__version__, **results}
        (self.out / "results.json").write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")


def parse(name: str, description: str | None, argv: Sequence[str] | None = None) -> Run:
    """Read the command line, make the output folder and pin torch to one thread."""
    parser = argparse.ArgumentParser(prog=f"python -m reproduce.{name}", description=description)
    parser.add_argument("--data", type=Path, required=True, help="see docs/reproductions.md")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "results" / name)
    parser.add_argument("--device", default="cpu")
    sizes = parser.add_mutually_exclusive_group()
    sizes.add_argument("--quick", dest="size", action="store_const", const="quick", help="a minute or two")
    sizes.add_argument("--full", dest="size", action="store_const", const="full", help="the paper's size")
    parser.set_defaults(size="default")
    run = Run(**vars(parser.parse_args(argv)))
    run.out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    return run


def parse_parts(
    name: str, description: str | None, parts: Collection[str], argv: Sequence[str] | None = None
) -> Iterator[tuple[str, Run]]:
    """Like :func:`parse`, for a script whose ``--part`` picks among parts that each have their own folder."""
    parser = argparse.ArgumentParser(prog=f"python -m reproduce.{name}", add_help=False)
    parser.add_argument("--part", choices=parts, action="append")
    chosen, others = parser.parse_known_args(argv)
    run = parse(name, description, others)
    for part in chosen.part or parts:
        (run.out / part).mkdir(exist_ok=True)
        yield part, replace(run, out=run.out / part)


def spread(values: Sequence[float]) -> dict[str, float]:
    """The mean and the standard deviation over seeds."""
    deviation = np.std(values, ddof=1) if len(values) > 1 else 0.0
    return {"mean": float(f"{np.mean(values):.5g}"), "std": float(f"{deviation:.3g}")}
