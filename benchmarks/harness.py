"""Timing and reporting that every benchmark shares."""

import platform
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from importlib import metadata
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits

RESULTS = Path(__file__).parent / "results"


def race(
    contenders: Mapping[str, Callable[[], object]], seconds: float = 1.0, rounds: int = 7
) -> dict[str, list[float]]:
    """Seconds a call, once a round, on one thread. Contenders take turns, so that noise hits all alike."""
    torch.set_num_threads(1)
    with threadpool_limits(1):
        calls = {}
        for name, run in contenders.items():
            first = _time(run, 1)
            warm = first if first > seconds else _time(run, 1)
            calls[name] = max(1, int(seconds / rounds / len(contenders) / warm))
        times: dict[str, list[float]] = {name: [] for name in contenders}
        for _ in range(rounds):
            for name, run in contenders.items():
                times[name].append(_time(run, calls[name]))
    return times


def ratio(times: Mapping[str, Sequence[float]], peer: str, ours: str) -> str:
    """How many times faster ours is: the median over the rounds, then their range."""
    ratios = [theirs / mine for theirs, mine in zip(times[peer], times[ours], strict=True)]
    return f"{statistics.median(ratios):.2f}x ({min(ratios):.2f}-{max(ratios):.2f})"


def duration(seconds: Sequence[float]) -> str:
    """The median, in a unit that suits it."""
    median = statistics.median(seconds)
    scale, unit = (1, "s") if median >= 1 else (1e3, "ms") if median >= 1e-3 else (1e6, "µs")
    return f"{median * scale:.3g} {unit}"


def publish(
    name: str, rows: Sequence[Mapping[str, object]], packages: Sequence[str] = (), arguments: str = ""
) -> None:
    """Print the rows as a Markdown table, and save it with the hardware and the packages' versions."""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    table = "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
    versions = ", ".join(f"{package} {metadata.version(package)}" for package in ("torch", *packages))
    command = f"python -m benchmarks.{name} {arguments}".strip()
    text = f"{table}\n\n`{command}` on {_processor()}, Python {platform.python_version()}, {versions}.\n"
    print(text)
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{name}.md").write_text(text, encoding="utf-8")


def _time(run: Callable[[], object], calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        run()
    return (time.perf_counter() - start) / calls


def _processor() -> str:
    import cpuinfo

    return f"{cpuinfo.get_cpu_info()['brand_raw']} ({torch.backends.cpu.get_cpu_capability()})"
