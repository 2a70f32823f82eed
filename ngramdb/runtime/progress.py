"""Progress bars for long work. They show on a terminal only, and only once work has lasted."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

QUIET_SECONDS = 0.4
_terminal = threading.Lock()


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes the amount done so far. Only the outermost bar shows."""
    if not (sys.stderr and sys.stderr.isatty() and _terminal.acquire(blocking=False)):
        yield lambda done: None
        return
    try:
        from rich import progress as bars
        from rich.console import Console

        display = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.TaskProgressColumn(),
            bars.TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        task = display.add_task(description, total=total)
        timer = threading.Timer(QUIET_SECONDS, display.start)
        timer.start()
        try:
            yield lambda done: display.update(task, completed=done)
        finally:
            timer.cancel()
            timer.join()
            if display.live.is_started:
                display.stop()
    finally:
        _terminal.release()
