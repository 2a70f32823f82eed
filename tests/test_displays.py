"""What people see of a store or a model: `info`, a prompt and a notebook."""

import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest

import ngramdb
from ngramdb.files.overview import Overview
from ngramdb.files.text_tables import text_width
from tests.reference import SAM, random_lines

LONG = "crawl/2024-33/english-high-quality-deduplicated-shard-000123-of-004096/" + "x" * 90
WIDE = "中文语料" * 20
MARKUP = "<script>alert('$x$')</script> &amp;"


def cells(html):
    rows = ElementTree.fromstring(html).iter("tr")
    return [[cell.text for cell in row] for row in rows]


def test_info_fits_100_columns_and_cuts_no_name(cli, make_store):
    store = make_store(random_lines(1), order=8)
    store.ingest_texts(SAM, source=LONG), store.ingest_texts(SAM, source=WIDE)
    discounts = store.train(LONG).parameters["discounts"]
    store.train(WIDE, smoothing="katz")
    store.mix([LONG, WIDE], "mixed")
    shown = cli("info", store.path).out
    assert 90 < max(map(text_width, shown.splitlines())) <= 100
    sources, models = (part.splitlines()[2:] for part in shown.split("\n\n")[1:3])
    assert "".join(line.split()[0] for line in sources) == f"main{LONG}{WIDE}"
    assert "".join(line.split()[0] for line in models) == f"{LONG}{WIDE}mixed"
    assert models[0].split()[1:4] == [
        "8",
        "modified-kneser-ney",
        str(sum(store.model(LONG).ngrams)),
    ]
    listed = re.search(r"discounts +(\[\[.*?]])", shown, re.S)[1]
    assert list(map(float, re.findall(r"[\d.]+", listed))) == pytest.approx(
        [value for order in discounts for value in order], abs=1e-4
    )


@pytest.mark.parametrize(
    ("name", "compact", "format", "layout"),
    [
        ("lm.ngram", False, "ngramdb", "trie"),
        ("lm.ngram", True, "ngramdb", "compact"),
        ("lm.bin", False, "kenlm", "probing"),
        ("lm.bin", True, "kenlm", "quantised trie"),
        ("lm.arpa.gz", False, "arpa", None),
    ],
)
def test_info_describes_a_model_file(cli, make_store, tmp_path, name, compact, format, layout):
    make_store(SAM, order=2).export(path := tmp_path / name, compact=compact)
    (facts,) = cli("info", path, "--json").rows
    assert facts == ngramdb.load(path).info()
    assert (facts["format"], facts.get("layout")) == (format, layout)
    assert (facts["ngrams"], facts["bytes"]) == ([13, 15], path.stat().st_size)
    assert re.search(r"^ngrams +\[13, 15]$", cli("info", path).out, re.M)


def test_a_prompt_shows_the_sizes(make_store):
    with make_store(SAM, order=2, keep_text=True) as store:
        model = store.train("kn", smoothing="kneser-ney")
    assert repr(store).endswith("': order 2, 14 words, 1 source, 1 model, kept text>")
    assert repr(model) == "<Model 'kn': order 2, kneser-ney, 13 words, 28 n-grams>"


def test_a_notebook_shows_names_as_text(tmp_path):
    with ngramdb.open_or_create(tmp_path / "a&b", order=2) as store:
        assert ["words", "0"] in cells(store._repr_html_())
        store.ingest_texts(SAM * 100, source=MARKUP)
        model = store.train(MARKUP + "\x1b", smoothing="add-k", k=0.5)
        rows = cells(store._repr_html_())
    assert rows[6][:3] == [MARKUP, "300", "1,400"]
    assert rows[8][:4] == [MARKUP + r"\x1b", "2", "add-k", "28"]
    facts = dict(cells(model._repr_html_()))
    assert (facts["name"], facts["k"]) == (MARKUP + r"\x1b", "0.5")


def test_a_notebook_shows_the_first_of_many_rows():
    html = Overview({"order": 2}, {"sources": [{"name": f"s{n}"} for n in range(25)]}).html("")
    assert cells(html)[-1] == ["s19"] and "And 5 more" in html


NOTEBOOK = """
import sys, types
shell = types.SimpleNamespace(config={"IPKernelApp": {}})
sys.modules["IPython"] = types.ModuleType("IPython")
sys.modules["IPython"].get_ipython = lambda: shell
sys.modules["ipywidgets"] = None
import ngramdb
print(ngramdb.open(sys.argv[1]).count("I am"))
"""


def test_a_notebook_needs_no_widgets(make_store):
    command = [sys.executable, "-c", NOTEBOOK, make_store(SAM).path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout == "2\n", done.stderr
