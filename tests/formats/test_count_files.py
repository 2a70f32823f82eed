import gzip

import pytest

import ngramdb
from ngramdb.errors import InputError, OptionError
from ngramdb.files import source
from ngramdb.formats.count_files import writer
from tests.reference import SAM, count_ngrams, random_lines
from tests.stores import assert_same_model, stored_counts, with_continuations, write_lines

LINES = [*random_lines(3, 60), "é <unk> a-much-longer-word \ufeffmark 1999"]
CAPITALS = {"<s>": "<S>", "</s>": "</S>", "<unk>": "<UNK>"}


def as_lines(counts, spelling={}):  # noqa: B006
    spelt = {tuple(spelling.get(w, w) for w in ngram): count for ngram, count in counts.items()}
    return [f"{' '.join(ngram)}\t{count}" for ngram, count in sorted(spelt.items())]


def unzipped(path):
    return gzip.decompress(path.read_bytes()).decode().splitlines()


@pytest.fixture
def imported(tmp_path):
    def load(content, order=None, lowercase=None, **options):
        (tmp_path / "counts.txt").write_bytes(content)
        store = ngramdb.open_or_create(tmp_path / "imported", order, lowercase=lowercase)
        return store, store.import_counts(tmp_path / "counts.txt", **options)

    return load


def test_the_srilm_layout_is_one_sorted_file(make_store, tmp_path, tiny_partitions):
    store = make_store(LINES[:30], 4)
    store.ingest_texts(LINES[30:], source="more")
    store.export_counts(tmp_path / "all")
    found = (tmp_path / "all" / "counts.txt").read_text().splitlines()
    assert found == as_lines(count_ngrams(LINES, 4))
    summary = store.export_counts(tmp_path / "some", order=2, min_count=2, source="more")
    kept = {ngram: c for ngram, c in count_ngrams(LINES[30:], 2).items() if c >= 2}
    assert (tmp_path / "some" / "counts.txt").read_text().splitlines() == as_lines(kept)
    assert summary.ngrams == [sum(len(ngram) == n for ngram in kept) for n in (1, 2)]


def test_the_web1t_layout(make_store, tmp_path, tiny_partitions, monkeypatch):
    monkeypatch.setattr(writer, "WEB1T_LINES", 100)
    make_store(LINES).export_counts(tmp_path / "web", layout="web1t")
    counts = count_ngrams(LINES, 3)
    unigrams, _, trigrams = ({g: c for g, c in counts.items() if len(g) == n} for n in (1, 2, 3))
    assert unzipped(tmp_path / "web/1gms/vocab.gz") == as_lines(unigrams, CAPITALS)
    by_count = sorted(as_lines(unigrams, CAPITALS), key=lambda line: -int(line.split()[1]))
    assert unzipped(tmp_path / "web/1gms/vocab_cs.gz") == by_count
    assert int((tmp_path / "web/1gms/total").read_text()) == sum(unigrams.values())
    files = {path.name: unzipped(path) for path in sorted(tmp_path.glob("web/3gms/*.gz"))}
    assert len(files) > 1
    assert [line for lines in files.values() for line in lines] == as_lines(trigrams, CAPITALS)
    index = [line.split("\t") for line in (tmp_path / "web/3gms/3gm.idx").read_text().splitlines()]
    assert index == [[name, lines[0].split("\t")[0]] for name, lines in files.items()]


@pytest.mark.parametrize(("layout", "order"), [("srilm", 1), ("web1t", 2), ("srilm", 7)])
def test_a_round_trip_gives_the_same_model(
    layout, order, make_store, tmp_path, cli, tiny_partitions
):
    store = make_store(LINES, order)
    assert cli("export-counts", store.path, tmp_path / "out", "--layout", layout).status == 0
    (row,) = cli("import-counts", tmp_path / "new", tmp_path / "out", "--json").rows
    assert (row["cutoff"], row["sentences"]) == (0, len(LINES))
    with ngramdb.open(tmp_path / "new") as new:
        assert stored_counts(new) == with_continuations(count_ngrams(LINES, order), order)
        assert_same_model(new.model(), store.model(), random_lines(4, 20))


def test_the_small_corpus_keeps_kenlms_perplexity(small_store, data, tmp_path):
    small_store.export_counts(tmp_path / "out", layout="web1t")
    store = ngramdb.open_or_create(tmp_path / "new")
    store.import_counts(sorted(tmp_path.glob("out/*/*")))
    assert store.model().evaluate(data / "small/test.txt").perplexity == pytest.approx(295.1758)


def test_counts_add_to_text_once(make_store, tmp_path, caplog):
    store = make_store(SAM, 2)
    path = write_lines(tmp_path / "counts", as_lines(count_ngrams(LINES, 3), CAPITALS)[::-1])
    assert store.import_counts(path).cutoff == 0
    assert "more than 2 word(s)" in caplog.text
    (tmp_path / "again.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert store.import_counts(tmp_path / "again.gz").skipped_files == 1
    assert stored_counts(store) == with_continuations(count_ngrams(SAM + LINES, 2), 2)
    store.import_counts(path, allow_duplicates=True)
    assert stored_counts(store) == with_continuations(count_ngrams(SAM + 2 * LINES, 2), 2)


def test_capital_markers_are_words_beside_small_ones(make_store, tmp_path):
    store = make_store(["<S> a <UNK> </S> b"])
    with pytest.raises(OptionError, match="layout='srilm'"):
        store.export_counts(tmp_path / "out", layout="web1t")
    store.export_counts(tmp_path / "out")
    new = ngramdb.open_or_create(tmp_path / "new")
    new.import_counts(tmp_path / "out")
    assert stored_counts(new) == stored_counts(store)


def test_a_file_as_people_save_it(imported):
    content = "\ufeff<S>\t2\r\n\r\n CAFE\u0301 \t 1 \r\ncafé\t1\t\r\n</S>\t2\r\nzero\t0\r\n"
    content += "<S>  Café\t2\r\n\t\r\ncafé </S>\t2"
    store, summary = imported(content.encode(), lowercase=True)
    assert stored_counts(store) == with_continuations(count_ngrams(["café"] * 2, 2), 2)
    assert summary.cutoff == 0


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"the year 1999", "a tab and a count"),
        (b"\t5", "a tab and a count"),
        (b"a b\t", "whole number"),
        (b"a b\t2.5", "whole number"),
        (b"a b\t-2", "whole number"),
        (b"a b\t1,000", "whole number"),
        (b"a\t1999\t5\t3", "one tab"),
        (b"a\t" + b"9" * 19, "18 digits"),
        (b"<s> <s> a\t1", "marker"),
        (b"</s> a\t1", "marker"),
        (b"caf\xe9\t1", "encoding="),
    ],
)
def test_a_bad_line_is_named_or_skipped(line, cause, imported, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 16)
    monkeypatch.setattr("ngramdb.files.inputs._CHUNK_BYTES", 16)
    content = b"".join(b"w%d\t1\n" % n for n in range(9)) + line + b"\nlast\t4\n"
    with pytest.raises(InputError, match=rf"counts\.txt, line 10: .*{cause}"):
        imported(content)
    assert not (tmp_path / "imported").exists()
    _, summary = imported(content, skip_bad_records=True)
    assert (summary.skipped_records, summary.ngrams, summary.words) == (1, [10], 13)


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (b"\n", {}, "is empty"),
        (b"a\t3\n", {"min_count": 4}, "Lower min_count="),
        (b"a\t999999999999999999\n" * 10, {}, "64 bits"),
    ],
)
def test_useless_counts_are_refused(content, options, cause, imported):
    with pytest.raises(InputError, match=cause):
        imported(content, **options)


def test_counts_below_the_stores_order_are_refused(make_store, tmp_path, cli):
    path = write_lines(tmp_path / "counts", as_lines(count_ngrams(SAM, 2)))
    assert "stop at order 2" in cli("import-counts", make_store(SAM).path, path).err
    assert "stop at order 2" in cli("import-counts", tmp_path / "new", path, "--order", 3).err


def test_an_export_overwrites_nothing(make_store, tmp_path):
    store, mine = make_store(SAM), write_lines(tmp_path / "mine" / "counts.txt", ["mine"])
    for target in (mine, mine.parent, store.path, store.path / "segments" / "new"):
        with pytest.raises(OptionError, match="Name a"):
            store.export_counts(target)
    assert mine.read_text() == "mine\n"
