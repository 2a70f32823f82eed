"""Commands that prepare an install."""

from dataclasses import asdict

import ngramdb
from ngramdb.cli.output import Printer


def compile_(*, printer: Printer) -> None:
    """Compile every kernel now, so that no later command waits for that.

    It takes about a minute. In an image, run it after pip, as the same user: every user then gets
    the kernels, also from a read-only disk. They suit only this model of processor. For any x86
    processor with AVX2, set NUMBA_CPU_NAME=x86-64-v3 and an empty NUMBA_CPU_FEATURES, both now and
    when the image runs; for any processor at all, NUMBA_CPU_NAME=generic.

    Example: ngramdb compile --json
    """
    printer.record(asdict(ngramdb.compile()))
