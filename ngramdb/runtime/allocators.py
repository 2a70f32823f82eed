"""The allocators keep freed memory for reuse, which a task that barely fits cannot spare."""

import ctypes
import sys

M_ARENA_MAX = -8


def return_freed_memory() -> None:
    if arrow := sys.modules.get("pyarrow"):
        arrow.default_memory_pool().release_unused()
    _call_glibc("malloc_trim", 0)


def limit_arenas(count: int) -> None:
    """glibc gives new threads new arenas, and never trims their tops. It cannot be undone."""
    _call_glibc("mallopt", M_ARENA_MAX, count)


def _call_glibc(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
