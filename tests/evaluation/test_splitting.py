import csv
import json
import math
import statistics

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ngramdb
from tests.reference import SAM, Reference, random_lines

LINES = random_lines(3, lines=1500)
PARTS = ("train", "dev", "test")
DELIMITERS = {".csv": ",", ".tsv": "\t"}


@pytest.fixture
def text(tmp_path):
    path = tmp_path / "text.txt"
    path.write_text("\n".join(LINES))
    return path


def parts(folder):
    return [(folder / f"{p}.txt").read_text().splitlines() for p in PARTS]


def test_each_line_lands_once_and_equal_lines_land_together(cli, text, tmp_path):
    rows = cli("split", text, "--output", tmp_path / "a", "--test", 0.3, "--json").rows
    train, dev, test = found = parts(tmp_path / "a")
    assert sorted(train + dev + test) == sorted(LINES)
    assert sum(len(set(part)) for part in found) == len(set(LINES)) < len(LINES)
    assert [row["records"] for row in rows] == list(map(len, found))
    shares = [len(set(part)) / len(set(LINES)) for part in found]
    assert shares == pytest.approx([0.6, 0.1, 0.3], abs=0.04)


def test_the_seed_alone_decides(text, tmp_path):
    saved = tmp_path / "saved.txt"
    saved.write_text("\ufeff" + "\r\n".join(LINES))
    for name, path, seed in (("a", text, 1), ("b", saved, 1), ("c", text, -1)):
        ngramdb.split(path, tmp_path / name, seed=seed)
    assert parts(tmp_path / "a") == parts(tmp_path / "b") != parts(tmp_path / "c")


def test_lines_that_a_tokenizer_makes_equal_land_together(tmp_path):
    forms = ["café {}", "cafe\u0301 {}", " CAFÉ\xa0 {} ", "<s> café {} </s>", ""]
    (tmp_path / "t.txt").write_text("\n".join(f.format(i) for i in range(50) for f in forms))
    ngramdb.split(tmp_path / "t.txt", tmp_path, dev=0.3, test=0.3)
    for part in parts(tmp_path):
        numbers = [line.replace("</s>", "").split()[-1] for line in part]
        assert len(numbers) == 4 * len(set(numbers)) > 0


def write_rows(path, rows):
    if path.suffix == ".parquet":
        views = pa.schema(dict.fromkeys(rows[0], pa.string_view()))
        pq.write_table(pa.Table.from_pylist(rows, views), path)
    elif path.suffix == ".jsonl":
        path.write_text("\n".join(map(json.dumps, rows)))
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, rows[0], delimiter=DELIMITERS[path.suffix])
            writer.writeheader()
            writer.writerows(rows)
    return path


def read_rows(path):
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pylist()
    with path.open(encoding="utf-8", newline="") as file:
        if path.suffix == ".jsonl":
            return list(map(json.loads, file))
        return list(csv.DictReader(file, delimiter=DELIMITERS[path.suffix]))


@pytest.mark.parametrize("format", ["jsonl", "parquet", "csv", "tsv"])
def test_records_stay_whole_and_keep_their_fields(format, tmp_path):
    texts = [f'=é,\t"{i}"\n{i} more' for i in range(60)]
    (tmp_path / "t.txt").write_text("\n".join(text.replace("\n", " ") for text in texts))
    ngramdb.split(tmp_path / "t.txt", tmp_path, dev=0.3)
    rows = [{"id": f"00{i}", "body": text} for i, text in enumerate([*texts, *texts, ""])]
    shards = [write_rows(tmp_path / f"{i}.{format}", rows[i : i + 70]) for i in (0, 70)]
    table = ngramdb.split(shards, tmp_path, dev=0.3, field="body")
    for part, lines, found in zip(PARTS, parts(tmp_path), table.to_pylist(), strict=True):
        lines += [""] * (part == "train")
        expected = [row for row in rows if row["body"].replace("\n", " ") in lines]
        assert read_rows(tmp_path / f"{part}.{format}") == expected != []
        assert found["records"] == len(expected)


def test_files_that_cannot_share_an_output_are_refused(cli, text, tmp_path):
    one = write_rows(tmp_path / "a.csv", [{"text": "a", "id": 1}])
    other = write_rows(tmp_path / "b.csv", [{"text": "b", "year": 1}])
    for arguments, cause in [
        ([one, other], "other columns"),
        ([one, text], "is csv and"),
        ([one, "--split-sentences"], "stay whole"),
    ]:
        assert cause in cli("split", *arguments, "--output", tmp_path / "parts").err
        assert not list(tmp_path.glob("parts/*"))


def test_a_fold_takes_whole_records(tmp_path):
    rows = [{"text": f"w{i}\nw{i} w{i}"} for i in range(20)]
    table = ngramdb.crossval(write_rows(tmp_path / "a.jsonl", rows), 4, order=1)
    assert table["oov"].to_pylist() == [15] * 4


def test_prose_is_split_by_sentence(tmp_path):
    (tmp_path / "t.txt").write_text("It was\nlate. We went\nhome.")
    ngramdb.split(tmp_path / "t.txt", tmp_path, dev=0, test=0, split_sentences=True)
    assert [list(map(str.strip, p)) for p in parts(tmp_path)] == [
        ["It was late.", "We went home."],
        [],
        [],
    ]


def test_a_refused_split_loses_nothing(cli, text, tmp_path, make_store):
    ngramdb.split(text, tmp_path)
    before = parts(tmp_path)
    (tmp_path / "blank.txt").write_text("\n \n")
    for arguments, cause in [
        ([tmp_path / "dev.txt", "--output", tmp_path], "also an input"),
        ([tmp_path / "blank.txt", "--output", tmp_path], "is empty"),
        ([text, "--output", tmp_path, "--dev", 10], "shares"),
        ([text, "--output", text], "Cannot make the folder"),
        ([text, "--output", make_store(SAM).path / "models"], "inside the store"),
    ]:
        outcome = cli("split", *arguments)
        assert outcome.status == 1 and cause in outcome.err
        assert parts(tmp_path) == before


def test_leaving_one_out_equals_the_reference(cli, tmp_path):
    (tmp_path / "sam.txt").write_text("\n".join(SAM))
    options = ["--folds", 3, "--order", 2, "--smoothing", "add-k", "--k", 0.5, "--json"]
    rows = cli("crossval", tmp_path / "sam.txt", *options).rows
    expected = []
    for line in SAM:
        reference = Reference([other for other in SAM if other != line], 2, "add-k", k=0.5)
        expected.append(10 ** (-reference.score(line) / (len(line.split()) + 1)))
    assert [row["fold"] for row in rows] == [1, 2, 3]
    assert sorted(row["perplexity"] for row in rows) == pytest.approx(sorted(expected))
    spread = statistics.mean(expected), statistics.stdev(expected)
    assert (rows[0]["mean"], rows[0]["stdev"]) == pytest.approx(spread, rel=1e-5)


def test_crossval_takes_the_training_options_and_cleans_up(text, tmp_path):
    (tmp_path / "words.txt").write_text("W0\nW1\n")
    options = {"lowercase": True, "dev": text, "vocab": tmp_path / "words.txt"}
    table = ngramdb.crossval(text, 2, order=2, temp_dir=tmp_path / "temp", **options)
    unlisted = sum(word not in ("w0", "w1") for line in LINES for word in line.split())
    assert sum(table["oov"].to_pylist()) == unlisted
    assert list((tmp_path / "temp").iterdir()) == []


def test_an_infinite_fold_gives_an_infinite_mean(text):
    assert ngramdb.crossval(text, 2, order=3, smoothing="mle")["mean"][0].as_py() == math.inf


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--folds", 1], "from 2 to"),
        (["--folds", 4], "3 distinct record(s)"),
        (["--smoothing", "stupid-backoff"], "no perplexity"),
        (["--k", 1], "has no --k"),
    ],
)
def test_crossval_mistakes(cli, tmp_path, options, cause):
    (tmp_path / "sam.txt").write_text("\n".join(SAM * 5))
    outcome = cli("crossval", tmp_path / "sam.txt", *options)
    assert outcome.status == 1 and cause in outcome.err
