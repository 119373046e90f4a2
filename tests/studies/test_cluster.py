"""A real Dask scheduler with two worker processes, all on loopback."""

import socket
import subprocess
import sys

import pandas as pd
import pytest
from distributed import Client, LocalCluster

import losswright as lw
from losswright.progress import Progress
from tests import made_up

SETTINGS = made_up.ALONE | {"jobs": None}
X, y = made_up.rows("classification")


@pytest.fixture
def cluster():
    with LocalCluster(n_workers=0, host="127.0.0.1", protocol="tcp://", dashboard_address=None) as scheduler:
        address = scheduler.scheduler_address
        command = [sys.executable, "-m", "dask", "worker", address, "--host", "127.0.0.1", "--no-nanny"]
        command += ["--nthreads", "1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        workers = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            with Client(address, set_as_default=False) as client:
                client.wait_for_workers(2, timeout=120)
            yield address, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_the_scores_are_those_of_one_process_even_if_a_worker_is_killed(cluster, tmp_path):
    address, workers = cluster

    class Killer(Progress):
        stacks = 0

        def advance(self, work):
            self.stacks += 1
            workers[0].kill()

    progress = Killer()
    study = lw.compare(X, y, cluster=address, progress=progress, out=tmp_path, **SETTINGS)
    assert progress.stacks == 9 + 1 and workers[0].wait() != 0
    pd.testing.assert_frame_equal(study.scores, lw.compare(X, y, **made_up.ALONE).scores, check_exact=True)


def test_a_scheduler_that_does_not_answer_is_named():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(lw.InputError, match="No Dask scheduler answers"):
            lw.compare(X, y, cluster=f"127.0.0.1:{reserved.getsockname()[1]}", **SETTINGS)
