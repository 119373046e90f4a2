"""Do a study's time and memory grow in line with the table? The whole command, two losses, one epoch."""

import tempfile
from pathlib import Path

from benchmarks.commands import made_up, run
from benchmarks.harness import duration, publish


def main():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for count in 10_000, 100_000, 1_000_000:
            made_up(count, 10).to_csv(Path(folder) / "table.csv", index=False)
            options = "--losses cb3 --folds 5 --epochs 1 --no-references --jobs 1"
            seconds, megabytes = run(folder, f"compare table.csv --target target --network mlp {options}")
            rows.append(
                {
                    "rows of 11 features": f"{count:,}",
                    "time": duration([seconds]),
                    "peak": f"{megabytes:.0f} MB",
                }
            )
    publish("growth", rows)


if __name__ == "__main__":
    main()
