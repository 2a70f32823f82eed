"""Installs what the checks need into `.venv`, and runs the linters, the type check and the tests.

Other arguments go to pytest. It runs in several processes, unless they include `-n0`.
"""

import argparse
import os
import subprocess
import sys

from environment import PROGRAMS, ROOT, install, run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument(
        "--peers",
        action="store_true",
        help="also check against kenlm and four decoders; kenlm needs a C++ compiler",
    )
    options, for_pytest = parser.parse_known_args()
    install("--editable", ".[test,peers]" if options.peers else ".[test]")
    if options.peers:
        install("--no-deps", "pyctcdecode")  # it asks for NumPy 1, but works with NumPy 2
    # One process more than there are cores, as tests often wait for a child or the disk.
    processes = min((os.cpu_count() or 1) + 1, 4)
    with subprocess.Popen([PROGRAMS / "mypy"], cwd=ROOT, stdout=subprocess.PIPE, text=True) as mypy:
        try:
            run("ruff", "check", ".", cwd=ROOT)
            run("ruff", "format", "--check", ".", cwd=ROOT)
            run("lint-imports", cwd=ROOT)
            # For the many new processes, which may be forbidden to keep their bytecode.
            run("python", "-m", "compileall", "-q", "ngramdb", cwd=ROOT)
            run("pytest", f"--numprocesses={processes}", *for_pytest, cwd=ROOT)
        finally:
            print(mypy.communicate()[0], end="")
    sys.exit(mypy.returncode)


if __name__ == "__main__":
    main()
