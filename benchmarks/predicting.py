"""One row through a loaded model, and the memory that ``losswright predict`` takes as its file grows."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import losswright as lw
from benchmarks.harness import duration, publish, race

BLOCK_ROWS = 100_000


def table(rows):
    """Eight columns of numbers and four of categories."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(rows, 8)).round(4)).add_prefix("number_")
    return frame.assign(
        **{f"kind_{n}": random.choice(["north", "south", "east", "west"], rows) for n in range(4)}
    )


def one_row(model):
    frame = table(1)
    module, features = model.to_torch(), model.encode(frame)
    calls = {
        "`predict` on a DataFrame": partial(model.predict, frame),
        "`predict` on a dict": partial(model.predict, frame.to_dict("records")),
        "`predict_table`, with the interval": partial(model.predict_table, frame),
        "`to_torch()` on encoded features": partial(module, features),
    }
    return [
        {"what": f"one row, {name}", "time": duration(times), "peak memory": ""}
        for name, times in race(calls).items()
    ]


def whole_file(folder, rows):
    block = table(BLOCK_ROWS).to_csv(index=False)
    with (path := folder / f"{rows}.csv").open("w") as file:
        file.writelines([block, *[block.partition("\n")[2]] * (rows // BLOCK_ROWS - 1)])
    command = [sys.executable, "-m", "losswright", "predict", folder / "model", path, "--out", f"{path}.out"]
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    assert status == 0
    what = f"`losswright predict`, {rows:,} rows ({path.stat().st_size / 1e6:.0f} MB)"
    return {
        "what": what,
        "time": duration([time.perf_counter() - start]),
        "peak memory": f"{usage.ru_maxrss / 1e3:,.0f} MB",
    }


def main():
    with tempfile.TemporaryDirectory() as name:
        folder, frame = Path(name), table(1000)
        lw.NeuralRegressor(epochs=2).fit(frame, frame["number_0"]).save(folder / "model")
        rows = one_row(lw.load_model(folder / "model"))
        publish(
            "predicting", [*rows, *(whole_file(folder, size) for size in (300_000, 2_000_000))], ["pandas"]
        )


if __name__ == "__main__":
    main()
