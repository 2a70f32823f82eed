import gzip
import runpy
import sys
from pathlib import Path

import ngramdb
from ngramdb.files import source
from tests.reference import count_ngrams, random_lines
from tests.stores import stored_counts, with_continuations

SCRIPT = str(Path(__file__).parents[2] / "scripts" / "ingest_shards.py")


def test_it_resumes_without_reading_what_is_done(tmp_path, monkeypatch, capfd):
    texts = [random_lines(seed, 0 if seed == 4 else 20) for seed in range(6)]
    shards = [tmp_path / "crawl" / f"{number}.txt.gz" for number in range(6)]
    shards[0].parent.mkdir()
    for shard, lines in zip(shards, texts, strict=True):
        shard.write_bytes(gzip.compress("\n".join(lines).encode()))
    opened, read_chunks = set(), source.read_chunks

    def recording(path, report):
        opened.add(path)
        return read_chunks(path, report)

    def run():
        opened.clear()
        size = shards[0].stat().st_size + 1
        arguments = [tmp_path / "store", tmp_path / "crawl", "--order", 3, "--batch-size", size]
        monkeypatch.setattr(sys, "argv", [SCRIPT, *map(str, arguments)])
        try:
            runpy.run_path(SCRIPT, run_name="__main__")
        except SystemExit as ending:
            return ending.code, capfd.readouterr().err

    monkeypatch.setattr(source, "read_chunks", recording)
    monkeypatch.setattr("logging.basicConfig", lambda **settings: None)
    whole = shards[5].read_bytes()
    shards[5].write_bytes(whole[:-10])
    status, notices = run()
    assert status == 1 and f"{shards[5]} is truncated" in notices
    with ngramdb.open(tmp_path / "store") as store:
        done = set(map(Path, store.files()))
    assert {*shards[:2]} <= done

    shards[5].write_bytes(whole)
    assert run()[0] == 0
    assert opened == set(shards) - done
    with ngramdb.open(tmp_path / "store") as store:
        lines = [line for text in texts for line in text]
        assert stored_counts(store) == with_continuations(count_ngrams(lines, 3), 3)
        assert store.info()["sources"][0]["segments"] == 1
