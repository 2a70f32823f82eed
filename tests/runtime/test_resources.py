import threading
import time

import pytest

import ngramdb
from ngramdb.errors import OptionError
from ngramdb.runtime import resources
from ngramdb.runtime.resources import Resources, parse_size


@pytest.mark.parametrize(
    ("text", "size"),
    [("2GB", 2 * 10**9), ("1.5 g", 15 * 10**8), ("512MiB", 2**29), (10**9, 10**9), ("7b", 7)],
)
def test_sizes(text, size):
    assert parse_size(text) == size


def test_tasks_in_flight_fit_the_memory_and_keep_their_order():
    limits = Resources(memory=10**9, threads=8)
    costs = [limits.task_memory * share // 10 for share in (4, 4, 4, 15, 1, 1, 6, 6)]
    running, together, lock = [], [], threading.Lock()

    def work(cost):
        with lock:
            running.append(cost)
            together.append(list(running))
        time.sleep(0.01)
        with lock:
            running.remove(cost)
        return cost

    assert list(limits.map(work, costs, cost=int)) == costs
    assert all(len(tasks) == 1 or sum(tasks) <= limits.task_memory for tasks in together)


def test_a_vocabulary_that_cannot_fit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "WORD_BYTES", 10**7)
    store, text = ngramdb.create(tmp_path / "store"), [" ".join(map(str, range(97)))]
    with pytest.raises(OptionError, match="100 words needs over 1,300MB"):
        store.ingest_texts(text, memory="1GB")
    assert store.ingest_texts(text, memory="2GB").words == 97
    with pytest.raises(OptionError, match="Raise memory="):
        store.train(memory="1GB")


def test_no_task_outlives_a_ctrl_c_that_comes_as_its_thread_starts(monkeypatch):
    begun, ended, start = threading.Event(), threading.Event(), threading.Thread.start

    def work(task):
        begun.set()
        time.sleep(0.1)
        ended.set()

    def interrupted_start(thread):
        start(thread)
        begun.wait()
        raise KeyboardInterrupt

    monkeypatch.setattr(threading.Thread, "start", interrupted_start)
    with pytest.raises(KeyboardInterrupt):
        list(Resources().map(work, [1]))
    assert ended.is_set()
