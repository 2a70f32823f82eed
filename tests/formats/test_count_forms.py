"""The count files of other tools: frequency lists, tables, MITLM and Google Books."""

import pytest

import ngramdb
from ngramdb.errors import InputError, OptionError
from ngramdb.files import source
from tests.reference import Reference, count_ngrams
from tests.stores import stored_counts, write_lines

FOXES = ["the red fox", "the red hen", "the old fox"]
BOOKS = {
    2: "lantern\t1990\t120\t40\nlantern\t1991\t80\t30\nlantern_NOUN\t1990\t99\t9\n"
    "_NOUN_\t1990\t500\t9\n\nmeadow\t1990\t50\t20\nmeadows\t1800\t7\t1\n",
    3: "lantern\t1990,120,40\t1991,80,30\nlantern_NOUN\t1990,99,9\n"
    "meadow\t1990,50,20\t\nmeadows\t1800,7,1\n",
}


@pytest.fixture
def read(tmp_path):
    def counts(content, name="counts.txt", **options):
        (tmp_path / name).write_text(content, encoding="utf-8")
        store = ngramdb.open_or_create(tmp_path / "store")
        store.import_counts(tmp_path / name, **options)
        return {" ".join(ngram): row[0] for ngram, row in stored_counts(store).items() if row[0]}

    return counts


@pytest.mark.parametrize("marker", ["<s>", "</s>"])
def test_the_unigram_of_one_marker_implies_the_other(marker, tmp_path, empty_store):
    lines = [f"{' '.join(g)}\t{c}" for g, c in count_ngrams(FOXES, 2).items() if g != (marker,)]
    assert empty_store.import_counts(write_lines(tmp_path / "counts", lines)).cutoff == 0
    expected = Reference(FOXES, 2).score(FOXES[0])
    assert empty_store.model().score(FOXES[0]) == pytest.approx(expected)


def test_a_no_break_space_stays_in_its_word(make_store, tmp_path, empty_store):
    store = make_store(["10\xa0000 km \u202f ici", "a\u3000b\x0cc ici"], tokenizer="verbatim")
    store.export_counts(tmp_path / "out")
    assert empty_store.import_counts(tmp_path / "out").cutoff == 0
    assert stored_counts(empty_store) == stored_counts(store)
    assert empty_store.count(["10\xa0000", "km"]) == 1


@pytest.mark.parametrize(
    "content",
    [
        'the 900\n in 1999   30 \n\n" , 12\n',
        'word count\nthe 900\nin 1999\t30\n" , 12\n',
        'the 9e2\nin 1999 30.0\n" , 1.200E+01\n',
        '"the"\t"900"\n"in 1999"\t"30"\n""" ,"\t"12"\n',
        'the,900\nin 1999, 30\n""" ,",12\n',
        'ngram,freq\n"the","900"\nin 1999,30,,\n,\n""" ,",12\n',
        'sep=;\nA title;\n\nFrequency;Rank;N-gram\n900;1;the\n30;2;in 1999\n12;3;""" ,"\n',
        ',w1,w2,count,share\n0,the,,900,0.9\n1,in,1999,30,0.1\n2,"""",",",12,\n',
        'word\tcount\tdocuments\nthe\t900\t3\nin 1999\t30\t2\n" ,\t12\t1\n',
        '"word"\t"count"\n"the"\t900\n"in 1999"\t30\n""" ,"\t12\n',
    ],
)
def test_frequency_lists(content, read):
    assert read(content) == {"the": 900, "in 1999": 30, '" ,': 12}


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("the 1,000\nof 2,500\n", "line 1: .*without separators"),
        ("the 9\nriver\nboat 3\n", "line 2: 'river' is not an n-gram, a space and a count"),
        ("the,900,7\nriver,40,2\n", "line 1: .*Quote"),
        ('ngram,freq\nthe,9\n"a b,4\nc,1\n', "line 3: .*Quote"),
        ("left,right,count\na,b,4\n", "line 1: .*which column"),
        ("the\t9.000\n", "line 1: .*without separators"),
        ("the\t1.25e1\n", "line 1: .*whole number"),
        ("the\t1e19\n", "line 1: .*18 digits"),
        ("word,count\na,3\nb,4\nTotal,7\n,\n", "line 4: .*sum of the other lines"),
        (BOOKS[2], "line 1: .*layout='books'"),
        (BOOKS[3], "line 1: .*layout='books'"),
    ],
)
def test_a_doubtful_list_is_refused(content, problem, read):
    with pytest.raises(InputError, match=problem):
        read(content)


@pytest.mark.parametrize("version", BOOKS)
@pytest.mark.parametrize("block_bytes", [16, 2**20])
def test_books_are_summed_over_years(version, block_bytes, read, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", block_bytes)
    monkeypatch.setattr("ngramdb.files.inputs._CHUNK_BYTES", block_bytes)
    books = BOOKS[version]
    assert read(books, layout="books", years="1990-1990") == {"lantern": 120, "meadow": 50}
    assert read(books, layout="books", years=range(1991, 1992)) == {"lantern": 200, "meadow": 50}
    assert read(books, layout="books") == {"lantern": 400, "meadow": 100, "meadows": 7}


def test_a_folder_of_books_trains(tmp_path, cli):
    ngrams = {"a": 90, "b": 50, "_START_ a": 40, "a b": 45, "b _END_": 41, "a b_NOUN": 45}
    write_lines(tmp_path / "in/1-of-1", [f"{g}\t2000,{c},1\t2001,5,1" for g, c in ngrams.items()])
    write_lines(tmp_path / "in/totalcounts-1", [" \t2000,140,3,1"])
    store, options = tmp_path / "store", ["--layout", "books", "--years", "2000", "--json"]
    (row,) = cli("import-counts", store, tmp_path / "in", *options).rows
    assert (row["words"], row["cutoff"]) == (140, 40)
    assert ngramdb.open(store).train(smoothing="katz").prob("</s>", "b") == pytest.approx(41 / 50)


def test_mistakes_with_books(read):
    bad = "a\t1990\t1\t1\na\t1991\tx\t1\na\t1992\t4\t1\nb\t5\n"
    with pytest.raises(InputError, match=r"line 2: .*Google Books"):
        read(bad, layout="books")
    with pytest.raises(InputError, match="no counts in those years"):
        read(BOOKS[3], layout="books", years=(1500, 1600))
    for options in ({"years": 1990}, {"layout": "books", "years": "1999-1990"}, {"layout": "x"}):
        with pytest.raises(OptionError, match=r"years=|Unknown layout"):
            read(BOOKS[3], **options)
    assert read(bad, layout="books", skip_bad_records=True) == {"a": 5}


def test_a_total_row_is_skipped_but_the_word_is_kept(read):
    assert read("a 3\nb 4\nTotal 7\n", skip_bad_records=True) == {"a": 3, "b": 4}
    assert read("a 3\nb 4\ntotal 2\n") == {"a": 6, "b": 8, "total": 2}
