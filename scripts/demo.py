"""Installs ngramdb into `.venv`, counts a text, and prints counts, a perplexity and samples."""

import argparse
import shlex
import tempfile
from pathlib import Path
from pydoc_data.topics import topics

from environment import install, run


def ngramdb(folder: Path, *arguments: str) -> None:
    print(f"\n$ ngramdb {shlex.join(arguments)}", flush=True)
    run("ngramdb", *arguments, cwd=folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument(
        "file",
        nargs="?",
        type=Path,
        help="text with a sentence on each line (default: Python's own language reference)",
    )
    parser.epilog = "Options after the file, such as --encoding or --field, say how to read it."
    options, reading = parser.parse_known_args()
    install("--editable", ".")
    print("The first run compiles a few kernels, once. That takes some seconds.")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        text = options.file.resolve() if options.file else folder / "python-reference.txt"
        if not options.file:
            text.write_text("\n".join(topics.values()), encoding="utf-8")
        ngramdb(folder, "split", str(text), "--output", ".", "--dev", "0", *reading)
        ngramdb(folder, "ingest", "store", "train.txt", "--order", "5")
        ngramdb(folder, "top", "store", "--order", "2", "--limit", "5")
        ngramdb(folder, "perplexity", "store", "test.txt")
        ngramdb(folder, "sample", "store", "--count", "5", "--seed", "1", "--max-words", "25")


if __name__ == "__main__":
    main()
