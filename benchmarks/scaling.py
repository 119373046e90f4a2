"""Two cores beside one on a study of about half a minute, and the sizes of that study's jobs."""

import pickle
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.commands import made_up, run
from benchmarks.harness import duration, publish, ratio
from losswright.options import CompareOptions
from losswright.studies.compare import plan_for
from losswright.tables import prepare

ROUNDS = 5


def main():
    frame, times = made_up(1200, 20), {"1": [], "2": []}
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(Path(folder) / "table.csv", index=False)
        for round in range(ROUNDS):
            for jobs in times:
                line = f"compare table.csv --target target --network mlp --jobs {jobs} --out {jobs}-{round}"
                times[jobs].append(run(folder, line)[0])

    dataset = prepare(frame, target="target")
    plan = plan_for(dataset, CompareOptions(network="mlp"))
    seconds, sent, returned = [], [], []
    for job in plan.jobs():
        start = time.perf_counter()
        fitted = job.attempt(plan.dataset)
        seconds.append(time.perf_counter() - start)
        sent.append(len(pickle.dumps(job))), returned.append(len(pickle.dumps(fitted)))
    figures = {
        "one core": duration(times["1"]),
        "two cores": duration(times["2"]),
        "two beside one": ratio(times, "1", "2"),
        "jobs": len(seconds),
        "all jobs": duration([sum(seconds)]),
        "median job": duration(seconds),
        "longest job": duration([max(seconds)]),
        "the table, once a worker": f"{len(pickle.dumps(plan.dataset)) / 1000:.0f} kB",
        "sent with a job, median": f"{statistics.median(sent) / 1000:.0f} kB",
        "returned by a job, most": f"{max(returned) / 1000:.0f} kB",
    }
    publish("scaling", [{"default study, 1,200 x 21": name, "": value} for name, value in figures.items()])


if __name__ == "__main__":
    main()
