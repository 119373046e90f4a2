import multiprocessing

import numpy as np
import pytest

from losswright.encoders.cache import cached_rows
from losswright.progress import Progress


class Heard(Progress):
    def __init__(self):
        self.notes, self.done = [], 0

    def note(self, text):
        self.notes.append(text)

    def advance(self, work):
        self.done += work


def squares(numbers, identity="squares", stop_after=None, progress=None):
    """Checks the rows, and returns the numbers that had to be worked out."""
    computed = []

    def compute(positions):
        for position in positions:
            if len(computed) == stop_after:
                raise KeyboardInterrupt
            computed.append(numbers[position])
            yield [position], np.full((1, 100), numbers[position] ** 2)

    keys = [str(number).encode() for number in numbers]
    rows = cached_rows(identity, keys, compute, dtype=np.float32, doing="", progress=progress or Progress())
    np.testing.assert_array_equal(rows, np.tile(np.square(numbers)[:, None], 100))
    return computed


def test_each_distinct_input_is_computed_once_for_each_identity():
    heard = Heard()
    assert squares([3, 1, 3, 2, 1], progress=heard) == [3, 1, 2]
    assert heard.done == 3
    assert squares([2, 4, 3, 4, 2]) == [4]
    assert squares([2, 4], identity="another") == [2, 4]


def test_interrupted_work_goes_on():
    with pytest.raises(KeyboardInterrupt):
        squares(range(10), stop_after=6)
    assert squares(range(10)) == [6, 7, 8, 9]


@pytest.mark.parametrize("seed", range(12))
def test_a_damaged_cache_is_rebuilt(cache, seed):
    squares(range(100))
    (file,) = cache.iterdir()
    content, rng = np.frombuffer(file.read_bytes(), np.uint8).copy(), np.random.default_rng(seed)
    if seed % 3:
        places = rng.integers(len(content), size=10 * 4**seed % 999)
        content[places] = rng.integers(256, size=len(places))
    file.write_bytes(content[: None if seed % 3 else rng.integers(len(content))].tobytes())
    assert squares(range(100))
    squares(range(100))  # damage may come to light only after some rows were read
    assert squares(range(100)) == []


def test_a_cache_that_cannot_be_written_costs_only_time(cache):
    cache.write_text("a file is in the way")
    heard = Heard()
    assert squares([1, 2], progress=heard) == [1, 2]
    assert sum("without the cache" in note for note in heard.notes) == 1


def test_processes_share_the_cache():
    work = [range(300), range(450, 150, -1)]
    workers = [multiprocessing.get_context("fork").Process(target=squares, args=(part,)) for part in work]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0, 0]
    assert squares(range(451)) == []
