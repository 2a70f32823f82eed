"""Keeps a large output from filling the system's cache of files.

On a virtual machine, fresh pages for that cache took longer than making an ARPA file's text.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

STEP_BYTES = 2**25
PAUSE_SECONDS = 0.01


@contextmanager
def passing_through(descriptor: int) -> Iterator[None]:
    """As the file grows, its pages go to the disk and are freed. The writer does not wait."""
    done = threading.Event()

    def follow() -> None:
        end = STEP_BYTES
        with suppress(AttributeError, OSError):  # not every system takes advice
            while not done.is_set():
                if os.fstat(descriptor).st_size < end:
                    done.wait(PAUSE_SECONDS)
                else:
                    os.posix_fadvise(descriptor, 0, end, os.POSIX_FADV_DONTNEED)
                    end += STEP_BYTES

    follower = threading.Thread(target=follow, daemon=True)
    follower.start()
    try:
        yield
    finally:
        done.set()
        follower.join()
