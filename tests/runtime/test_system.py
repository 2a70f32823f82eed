"""Containers, kills, and what an operating system may refuse."""

import errno
import os
import signal
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

import ngramdb
from ngramdb.errors import StoreError
from ngramdb.files.outputs import open_output
from ngramdb.formats.count_files.writer import CountWriter
from ngramdb.runtime import limits, locks
from ngramdb.runtime.paths import lasting_folder, temporary_folder
from ngramdb.runtime.resources import Resources
from ngramdb.storage import checksums
from tests.reference import SAM
from tests.stores import Child, write_lines

V1 = "4:memory:/docker/1\n3:cpu,cpuacct:/docker/1\n0::/"


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"memory.max": 2 * 10**9, "cpu.max": "150000 100000"}, (10**9, 2)),
        ("0::/", {"memory.max": "max", "cpu.max": "max 100000"}, (4 * 10**9, 8)),
        (
            "0::/a/b",
            {"a/memory.max": 3 * 10**9, "a/b/memory.max": "max", "a/b/cpu.max": "5000 100000"},
            (15 * 10**8, 1),
        ),
        (
            V1,
            {
                "memory/memory.limit_in_bytes": 6 * 10**8,
                "cpu/cpu.cfs_quota_us": 300000,
                "cpu/cpu.cfs_period_us": 100000,
            },
            (5 * 10**8, 3),
        ),
        (V1, {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, (4 * 10**9, 8)),
    ],
)
def test_the_defaults_keep_to_a_container(membership, files, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=2**36))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(limits, "MEMBERSHIP", write_lines(tmp_path / "cgroup", [membership]))
    monkeypatch.setattr(limits, "GROUPS", tmp_path)
    for name, value in files.items():
        write_lines(tmp_path / name, [value])
    assert (Resources().memory, Resources().threads) == expected


def die(*arguments):
    os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.parametrize("begin", [lambda d: open_output(d / "killed"), temporary_folder])
def test_the_next_run_clears_what_a_killed_one_left(begin, tmp_path):
    def killed(pipe):
        with begin(tmp_path):
            die()

    assert Child(killed).result() == "died"
    (left,) = tmp_path.iterdir()
    with begin(tmp_path):
        (running,) = tmp_path.iterdir()
        assert running != left
        with begin(tmp_path):
            assert running.exists()
    assert {path.name for path in tmp_path.iterdir()} <= {"killed"}


def test_a_lasting_folder_goes_with_its_process_however_that_ends(tmp_path):
    def killed(pipe):
        (lasting_folder(tmp_path) / "model").touch()
        with temporary_folder(tmp_path):
            pass
        die()

    assert Child(killed).result() == "died"
    assert list(tmp_path.rglob("model"))
    code = f"import ngramdb.runtime.paths as p; p.lasting_folder(p.Path({str(tmp_path)!r}))"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert not list(tmp_path.iterdir())


def test_a_file_that_windows_could_not_delete_is_cleared_later(tmp_path, monkeypatch):
    def unless_mapped(path, unlink=os.unlink, **options):
        if str(path).endswith("mapped"):
            raise PermissionError
        unlink(path, **options)

    with monkeypatch.context() as patch:
        patch.setattr(os, "unlink", unless_mapped)
        for _ in range(2):
            with temporary_folder(tmp_path) as folder:
                (folder / "mapped").touch()
    with temporary_folder(tmp_path):
        pass
    assert not list(tmp_path.iterdir())


def test_a_killed_export_of_counts_can_be_run_again(make_store, tmp_path):
    store, out = make_store(SAM), tmp_path / "out"

    def killed(pipe):
        CountWriter.write_srilm = die
        store.export_counts(out)

    assert Child(killed).result() == "died"
    assert list(out.iterdir())
    store.export_counts(out)
    assert [path.name for path in out.iterdir()] == ["counts.txt"]


def test_on_macos_the_drive_is_flushed_on_both_sides_of_a_commit(make_store, monkeypatch):
    store, seen, fcntl = make_store(SAM), [], pytest.importorskip("fcntl")
    monkeypatch.setattr(checksums, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(
        fcntl, "fcntl", lambda _, call: seen.append((call, ngramdb.open(store.path).count("Sam")))
    )
    store.ingest_texts(["Sam"])
    assert seen == [(51, 2), (51, 3)]


def test_a_file_system_without_locks(make_store, tmp_path, monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.ENOLCK, "No locks available")

    store = make_store(SAM)
    model = store.model()
    monkeypatch.setattr(locks, "_lock", refuse)
    for use in (lambda: ngramdb.open(store.path), lambda: ngramdb.create(tmp_path / "new")):
        with pytest.raises(StoreError, match=r"^Cannot lock .*No locks available.*flock"):
            use()
    model.export(tmp_path / "lm.arpa")
    assert (tmp_path / "lm.arpa").read_text().endswith("\\end\\\n")


@pytest.mark.parametrize("arguments", [["ingest", "-"], ["score", "-"], ["sql"], ["sql", "-"]])
def test_a_closed_standard_input(arguments, make_store, cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    outcome = cli(arguments[0], make_store(SAM).path, *arguments[1:])
    assert outcome.status == 1
    assert "Error: Standard input is closed" in outcome.err


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_too_little_address_space(make_store):
    import resource

    done = subprocess.run(
        [sys.executable, "-m", "ngramdb", "top", make_store(SAM).path],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (80 * 10**6,) * 2),
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 1
    assert "Error: The address space ran out: `ulimit -v` allows 80MB" in done.stderr
