import os
import threading

from ngramdb.runtime import page_cache


def test_only_whole_steps_that_were_written_are_given_up(tmp_path, monkeypatch):
    ends, reached = [], threading.Event()

    def advise(descriptor, start, end, advice):
        ends.append(end)
        if end == 20:
            reached.set()

    monkeypatch.setattr(page_cache, "STEP_BYTES", 10)
    monkeypatch.setattr(os, "posix_fadvise", advise, raising=False)
    monkeypatch.setattr(os, "POSIX_FADV_DONTNEED", 4, raising=False)
    with (tmp_path / "file").open("wb", 0) as file, page_cache.passing_through(file.fileno()):
        file.write(bytes(25))
        assert reached.wait(60)
    assert ends == [10, 20]
