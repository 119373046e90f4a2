"""Made-up tables on disk, and the command as a user runs it: in a new process, imports included."""

import subprocess
import sys

import numpy as np
import pandas as pd

# A child inherits its parent's peak memory, so a small process stands in between.
_METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def made_up(rows, columns, task="classification"):
    """A bent signal in a few columns, one text column, and the label in ``target``."""
    random = np.random.default_rng(rows)
    X = random.normal(size=(rows, columns)).round(4)
    signal = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3] + 0.5 * random.normal(size=rows)
    cuts = {"classification": [-0.7, 0.7], "ordinal": np.linspace(-2, 2, 6)}
    target = signal if task == "regression" else np.digitize(signal, cuts[task])
    frame = pd.DataFrame(X, columns=[f"{'ab'[n % 2]}_{n}" for n in range(columns)])
    return frame.assign(colour=random.choice(["red", "green", "blue"], rows), target=target)


def run(folder, line):
    """Seconds, and the peak megabytes of the largest process."""
    command = [sys.executable, "-c", _METER, sys.executable, "-m", "losswright", *line.split()]
    seconds, kilobytes = subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout.split()
    return float(seconds), int(kilobytes) / 1024
