"""Time and peak memory of `read_table` and `prepare`, beside `pandas.read_csv`, on one thread.

python -m benchmarks.reading
"""

import multiprocessing
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from losswright.tables import prepare, read_table

SIZES = (100_000, 1_000_000)
ROUNDS = 3
READERS = {
    "pandas.read_csv": lambda path, titles: pd.read_csv(path, skiprows=titles),
    "read_table + prepare": lambda path, titles: prepare(read_table(path), target="label"),
}


def write_table(path: Path, rows: int, titles: int) -> None:
    """Six measurements, a count, two categories, a date and a label."""
    random = np.random.default_rng(0)
    columns = {f"x{index}": random.normal(size=rows).round(4) for index in range(6)}
    columns["count"] = random.integers(0, 500, rows)
    columns["day"] = np.datetime64("2020-01-01") + random.integers(0, 1500, rows)
    for name, levels in (("colour", 3), ("region", 8), ("label", 2)):
        columns[name] = pa.array([f"{name}{level}" for level in range(levels)]).take(
            random.integers(0, levels, rows)
        )
    with path.open("wb") as file:
        file.write(b"A title above the table\n" * titles)
        csv.write_csv(pa.table(columns), file, csv.WriteOptions(quoting_style="none"))


def peak_megabytes() -> float:
    """This process's largest resident size so far. Linux only: `resource` would count the parent's too."""
    fields = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(fields["VmHWM"].split()[0]) * 1024 / 1e6


def measure(reader: str, path: Path, titles: int) -> str:
    pa.set_cpu_count(1)
    pd.set_option("mode.max_threads", 1)
    before, seconds, memory = peak_megabytes(), [], []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        READERS[reader](path, titles)
        seconds.append(time.perf_counter() - start)
        memory.append(peak_megabytes() - before)
    return f"{statistics.median(seconds):.2f} s ({min(seconds):.2f}-{max(seconds):.2f}), {memory[0]:.0f} MB"


def main() -> None:
    # Imported here, so that the measuring processes do not load torch.
    from benchmarks.harness import publish

    results = []
    # A new process for each measurement, since a process's peak never falls.
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with pool, tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for kind, titles in (("plain", 0), ("with a title row", 1)):
            for rows in SIZES:
                write_table(path, rows, titles)
                timings = {name: pool.submit(measure, name, path, titles).result() for name in READERS}
                size = f"{path.stat().st_size / 1e6:.0f} MB"
                results.append({"file": kind, "rows": f"{rows:,}", "size": size, **timings})
    publish("reading", results, ["pandas", "pyarrow"])


if __name__ == "__main__":
    main()
