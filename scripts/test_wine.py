"""Runs the tests on Windows Python, under Wine.

It needs `micromamba`, and Debian's wine, wine64 and binutils-mingw-w64-x86-64.
Arguments go to pytest. The Windows environment is made in `.wine`, once for each pyproject.toml.
"""

import os
import shutil
import subprocess
import sys
import tomllib

from environment import ROOT

FOLDER = ROOT / ".wine"
PYTHON = FOLDER / "python"
VERSION = "3.11"
"""Later ones ask Windows about itself through a call that Wine 8 lacks."""
# pip reads markers for the system that it runs on, so what only Windows needs is named here.
ONLY_WINDOWS = ["colorama", "portalocker", "pywin32", "tzdata"]
FOR_TESTS = ["hypothesis", "matplotlib", "pandas", "PyStemmer", "pytest", "pytest-xdist"]
FOR_TESTS += ["pip", "sentencepiece", "tokenizers"]
LINKER = "x86_64-w64-mingw32-ld"
RANDOM_BYTES = "LIBRARY bcryptprimitives\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"
"""Packages written in Rust need this library, which Wine 8 lacks. An older call does the same."""
SETTINGS = {
    "WINEPREFIX": str(FOLDER / "prefix"),
    "WINEDEBUG": "-all",
    "WINEDLLOVERRIDES": "ucrtbase=n,b;mscoree=;mshtml=",
    "PYTHONPATH": f"Z:{ROOT}",
}


def run(*command: object) -> None:
    # Under Wine, Python starts only if its standard streams are pipes or a terminal.
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    words, settings = list(map(str, command)), os.environ | SETTINGS
    with subprocess.Popen(words, cwd=ROOT, env=settings, bufsize=0, **streams) as process:
        process.stdin.close()
        while output := process.stdout.read(2**16):
            os.write(sys.stdout.fileno(), output)
    if process.returncode:
        sys.exit(process.returncode)


def set_up() -> None:
    project, done = (ROOT / "pyproject.toml").read_bytes(), FOLDER / "pyproject.toml"
    needed = tomllib.loads(project.decode())["project"]["dependencies"]
    if done.exists() and done.read_bytes() == project:
        return
    shutil.rmtree(PYTHON, ignore_errors=True)
    create = ["micromamba", "create", "--quiet", "--yes", "--prefix", PYTHON]
    run(*create, "--platform", "win-64", "--channel", "conda-forge", f"python={VERSION}")
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--only-binary=:all:"]
    install += ["--target", str(PYTHON / "Lib" / "site-packages"), "--python-version", VERSION]
    run(*install, "--platform", "win_amd64", *needed, *ONLY_WINDOWS, *FOR_TESTS)
    run(*install, "--no-deps", ROOT)  # for its metadata; the checkout's code comes first
    (exports := FOLDER / "random.def").write_text(RANDOM_BYTES)
    run(LINKER, "-shared", "-e", 0, exports, "-o", PYTHON / "bcryptprimitives.dll")
    run("wine", "winecfg", "-v", "win10")
    done.write_bytes(project)


if __name__ == "__main__":
    if missing := [name for name in ("wine", "micromamba", LINKER) if not shutil.which(name)]:
        sys.exit(f"Install {' and '.join(missing)} first.")
    set_up()
    run("wine", PYTHON / "python.exe", "-m", "pytest", *sys.argv[1:])
