"""Two cores beside one on a study of about half a minute, and the sizes of that study's tasks."""

import pickle
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.commands import made_up, run
from benchmarks.harness import duration, publish, ratio
from losswright.options import CompareOptions
from losswright.study.plan import Plan
from losswright.tables import prepare

ROUNDS = 5


def main():
    frame, times = made_up(1200, 20), {"1": [], "2": []}
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(Path(folder) / "table.csv", index=False)
        for round in range(ROUNDS):
            for jobs in times:
                line = f"compare table.csv --target target --jobs {jobs} --out {jobs}-{round}"
                times[jobs].append(run(folder, line)[0])

    dataset = prepare(frame, target="target")
    plan = Plan.of(dataset, dataset.features, CompareOptions())
    seconds, sent, returned = [], [], []
    for task in plan.tasks():
        start = time.perf_counter()
        fitted = task.fit(plan.sample, trials=task.trials, deadline=task.deadline)
        seconds.append(time.perf_counter() - start)
        sent.append(len(pickle.dumps(task))), returned.append(len(pickle.dumps(fitted)))
    figures = {
        "one core": duration(times["1"]),
        "two cores": duration(times["2"]),
        "two beside one": ratio(times, "1", "2"),
        "tasks": len(seconds),
        "all tasks": duration([sum(seconds)]),
        "median task": duration(seconds),
        "longest task": duration([max(seconds)]),
        "the table, once a worker": f"{len(pickle.dumps(plan.sample)) / 1000:.0f} kB",
        "sent with a task, median": f"{statistics.median(sent) / 1000:.0f} kB",
        "returned by a task, most": f"{max(returned) / 1000:.0f} kB",
    }
    publish("scaling", [{"default study, 1,200 x 21": name, "": value} for name, value in figures.items()])


if __name__ == "__main__":
    main()
