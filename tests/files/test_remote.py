import base64
import gzip
import json
import os
import pickle
import runpy
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ngramdb
from ngramdb.errors import InputError, MissingExtraError
from ngramdb.files import inputs, remote
from ngramdb.files.inputs import expand, read_chunks
from ngramdb.runtime.urls import without_secrets
from tests.files.servers import TEXT, web_server
from tests.reference import random_lines

s3fs = pytest.importorskip("s3fs", reason="it needs the extra `remote`")
SCRIPT = str(Path(__file__).parents[2] / "scripts" / "ingest_shards.py")
LINES = random_lines(0, 60)
CORPUS = "".join(f"{line}\n" for line in LINES).encode()


@pytest.fixture(scope="module")
def web():
    with web_server() as server:
        yield server


@pytest.fixture(scope="module")
def s3_endpoint():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture(scope="module", autouse=True)
def only_this_machine(s3_endpoint, web, tmp_path_factory):
    nothing = str(tmp_path_factory.mktemp("home") / "nothing")
    settings = {
        "AWS_ENDPOINT_URL": s3_endpoint,
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "HF_ENDPOINT": f"http://{web.host}",
        "HF_TOKEN": "dummy",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        **dict.fromkeys(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"], nothing),
        **dict.fromkeys(["HF_HOME", "NETRC"], nothing),
    }
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("AWS_", "FSSPEC_", "HF_")) or name.lower().endswith("_proxy"):
                patch.delenv(name)
        for name, value in settings.items():
            patch.setenv(name, value)
        patch.setattr("fsspec.config.conf", {})
        yield


@pytest.fixture
def bucket(request):
    """Puts objects straight into the server's memory, and returns the bucket's URL."""
    from moto.core import DEFAULT_ACCOUNT_ID
    from moto.s3.models import s3_backends

    backend, name = s3_backends[DEFAULT_ACCOUNT_ID]["aws"], f"bucket-{id(request.node)}"
    backend.create_bucket(name, "us-east-1")

    def put(objects):
        for key, content in objects.items():
            backend.put_object(name, key, content)
        return f"s3://{name}"

    return put


def parquet(texts):
    pq.write_table(pa.table({"text": texts}), sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()


def on_disk(folder, objects):
    for key, content in objects.items():
        (folder / key).parent.mkdir(parents=True, exist_ok=True)
        (folder / key).write_bytes(content)
    return folder


def python(program):
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_folders_and_globs_give_what_they_give_on_disk(bucket, tmp_path):
    keys = ["c/a.txt", "c/a/z.gz", "c/a-b/y.txt", "c/a/b/x.txt", "c/q[1].txt", "c/é #1.txt"]
    keys += ["c/.hidden/h.txt", "c/_SUCCESS", "c/store/catalog.sqlite", "c/store/s.txt", "cc/o.txt"]
    objects = dict.fromkeys(keys, b"x")
    url, folder = bucket(objects | {"c/": b"", "c/a/": b""}), on_disk(tmp_path, objects)
    for name in ["c", "c/", "c/*", "c/**", "c/**/*.txt", "*/?.txt", "c/q[1].txt", "c/[ab]*/*"]:
        expected = [str(path.relative_to(folder)) for path in expand(f"{folder}/{name}")]
        assert [str(file) for file in expand(f"{url}/{name}")] == [f"{url}/{e}" for e in expected]
    assert expand(f"file://{folder}/c") == expand(folder / "c")


def test_a_listing_goes_past_its_first_page(bucket):
    keys = [f"{number:04}.txt" for number in range(1_050)]
    assert [file.name for file in expand(bucket(dict.fromkeys(keys, b"x")) + "/*.txt")] == keys


def test_a_folder_that_cannot_be_listed_is_an_error(bucket, monkeypatch):
    url, listing = bucket({"a/1.txt": b"x", "b/2.txt": b"x"}), s3fs.S3FileSystem._lsdir

    async def refusing(self, path, *arguments, **keywords):
        if path.endswith("/b"):
            raise PermissionError
        return await listing(self, path, *arguments, **keywords)

    monkeypatch.setattr(s3fs.S3FileSystem, "_lsdir", refusing)
    with pytest.raises(InputError, match=f"{url}/b: the credentials"):
        expand(f"{url}/**/*.txt")
    with pytest.raises(InputError, match="have // in them"):
        expand(bucket({"c/1.txt": b"x", "c//2.txt": b"x"}) + "/c")


def test_commands_give_what_they_give_on_disk(bucket, cli, tmp_path):
    objects = {
        "text/a.txt": CORPUS,
        "text/b.jsonl.gz": gzip.compress(b'{"text": "one more"}\n'),
        "text/c.parquet": parquet(["and a last", "line"]),
        "text/empty.txt": b"",
        "counts/1.txt": b"a\t3\nb\t2\n",
        "words.txt": "\n".join(CORPUS.decode().split()).encode(),
        "lists.jsonl": b'{"candidates": ["line", "one more"]}\n',
    }

    def results(root, out):
        store, text, one = out / "store", f"{root}/text", f"{root}/text/a.txt"
        out.mkdir()
        tuning = ["--smoothing", "add-k", "--dev", one, "--vocab", f"{root}/words.txt"]
        commands = [
            ["ingest", store, text, "--order", 2],
            ["train", store, *tuning],
            ["perplexity", store, text],
            ["score", store, f"{text}/*.parquet"],
            ["overlap", store, one],
            ["rerank", store, f"{root}/lists.jsonl"],
            ["split", one, "--output", out / "parts"],
            ["crossval", one, "--order", 2, "--folds", 2],
            ["import-counts", out / "counted", f"{root}/counts"],
        ]
        return json.dumps([cli(*command, "--json").rows for command in commands]).replace(
            str(out), ""
        )

    expected = results(on_disk(tmp_path / "in", objects), tmp_path / "local")
    assert results(bucket(objects), tmp_path / "remote") == expected


def test_shards_are_scored_again_only_if_they_changed(bucket, make_store, tmp_path):
    url = bucket({"in/a/1.txt": b"a b\n", "in/b/1.parquet": parquet(["c"])})
    store, out = make_store(LINES), tmp_path / "out"

    def reused():
        given = url.replace("//", "//dummy:7/hush@") + "/in/*/1.*"
        return store.score(given, output=f"{out}/", max_perplexity=1e9).reused

    assert [reused(), reused()] == [0, 2]
    bucket({"in/a/1.txt": b"b a\n"})
    assert reused() == 1
    assert (out / "a/1.txt").read_text() == "b a\n"
    assert pq.read_table(out / "b/1.parquet")["text"].to_pylist() == ["c"]
    receipts = [json.loads(file.read_text())["input"] for file in out.rglob("receipt")]
    assert sorted(receipts) == [f"{url}/in/a/1.txt", f"{url}/in/b/1.parquet"]


def test_ingest_shards_resumes(bucket, tmp_path, monkeypatch, capfd):
    last = gzip.compress(b"c d e\n")
    url = bucket({"1.txt": b"a b\n", "2.txt": b"", "3.txt.gz": last[:-5]})

    def run():
        arguments = [str(tmp_path / "store"), url, "--order", "2", "--batch-size", "4"]
        monkeypatch.setattr(sys, "argv", [SCRIPT, *arguments])
        with pytest.raises(SystemExit) as ending:
            runpy.run_path(SCRIPT, run_name="__main__")
        return ending.value.code, capfd.readouterr().err

    monkeypatch.setattr("logging.basicConfig", lambda **settings: None)
    status, notices = run()
    assert status == 1 and f"{url}/3.txt.gz is truncated" in notices
    bucket({"3.txt.gz": last})
    status, notices = run()
    assert status == 0 and "1 of 3 shards are already" in notices and "3 words" in notices
    with ngramdb.open(tmp_path / "store") as store:
        assert store.files() == [f"{url}/1.txt", f"{url}/3.txt.gz"]


def test_a_file_is_read_in_ranges_and_must_not_change_between_them(bucket, monkeypatch):
    monkeypatch.setattr(remote, "_REQUEST_BYTES", 300)
    monkeypatch.setattr(inputs, "_CHUNK_BYTES", 100)
    (file,) = pickle.loads(pickle.dumps(expand(bucket({"a.txt": TEXT}))))
    assert b"".join(read_chunks(file)) == TEXT
    next(chunks := read_chunks(file))
    bucket({"a.txt": TEXT.upper()})
    with pytest.raises(InputError, match="the transfer failed"):
        list(chunks)


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("cut", "the transfer failed"),
        ("chunks", "the transfer failed"),
        ("garbled", "the transfer failed"),
        ("unframed", "gave 400 bytes of 800"),
        ("500", "HTTP status 500"),
        ("403", "credentials are missing or were refused"),
        ("404", "does not exist"),
    ],
)
def test_a_broken_transfer_adds_nothing(web, cli, make_store, how, message):
    store, url = make_store(["a b"]), f"http://me:hush@{web.host}/{how}/a.txt?token=hush"
    outcome = cli("ingest", store.path, url, "--skip-bad-records")
    assert outcome.status == 1 and "hush" not in outcome.err
    assert message in outcome.err and f"http://{web.host}/{how}/a.txt" in outcome.err
    assert store.files() == []


def test_secrets_reach_only_the_server(web, cli, tmp_path):
    url, store = f"http://me:hush@{web.host}/whole/a b.txt?sig=hush%2F", tmp_path / "store"
    outcomes = [
        cli("ingest", store, url, "--order", 2),
        cli("ingest", store, url),
        cli("train", store, "--smoothing", "add-k", "--dev", url),
        cli("score", store, url, "--output", f"{tmp_path}/out/", "--max-perplexity", 99),
        cli("info", store),
        cli("import", store, url, "--model", "other"),
        cli("ingest", url, url),
        cli("sql", store, "SELECT 1", "--output", url),
        cli("score", store, url, "--output", f"{url}/"),
    ]
    assert [outcome.status for outcome in outcomes] == [0] * 5 + [1] * 4
    assert all("only text can be read" in outcome.err for outcome in outcomes[5:])
    assert "hush" not in str(outcomes)
    assert not any(b"hush" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert (tmp_path / "out/a b.txt").read_bytes() == TEXT
    login = "Basic " + base64.b64encode(b"me:hush").decode()
    assert web.seen[-1] == ("/whole/a%20b.txt?sig=hush%2F", login)


def test_a_name_has_no_secrets_but_tells_files_apart():
    for url in ["hf://datasets/a/b@v1/c", "hf://a@v1/c", "http://h:80/a@b", "s3://b/?.txt"]:
        assert without_secrets(url) == url
    for url in ["token@h/a", "me:p@ss@h/a", "me:p/ss@h/a", "h/a#b", "h/a?X-Amz-Signature=1&sig=2"]:
        assert without_secrets(f"https://{url}") == "https://h/a"
    one, same, other = (without_secrets(f"https://h/a?id={q}") for q in ("x", "x&token=t", "y"))
    assert one == same != other and "id=" not in one


def test_what_is_missing_or_refused_is_named(bucket, web, monkeypatch):
    url = bucket({"a.txt": b"x"})
    for given, message in [
        (f"{url}/b.txt", f"{url}/b.txt does not exist"),
        (f"{url}-other/b.txt", "does not exist"),
        (f"{url}/*.gz", "No file matches"),
        (f"http://{web.host}/whole/*.txt", "HTTP cannot list"),
        ("s4://a/b", "a scheme that fsspec does not know"),
        (f"zip://a.txt::http://me:hush@{web.host}/whole/a.zip", "A chain of URLs"),
    ]:
        with pytest.raises(InputError, match=message) as caught:
            expand(given)
        assert "hush" not in str(caught.value)
    monkeypatch.setattr("moto.settings.INITIAL_NO_AUTH_ACTION_COUNT", 0)
    with pytest.raises(InputError, match=r"were refused\. Check AWS_ACCESS_KEY_ID"):
        expand(f"{url}/a.txt")
    monkeypatch.setitem(sys.modules, "gcsfs", None)
    with pytest.raises(InputError, match=r"package that is missing.*gcsfs"):
        expand("gs://a/b")
    monkeypatch.setitem(sys.modules, "fsspec", None)
    with pytest.raises(MissingExtraError, match="'remote'"):
        expand(url)


def test_a_mock_of_the_hub(web):
    """In a process of its own, as the Hub's client reads its address when it is imported."""
    program = """
from ngramdb.files.inputs import expand, read_chunks
for file in expand("hf://datasets/me/corpus/**/*.txt"):
    print(file, *read_chunks(file), file.refreshed().version == file.version != "")
"""
    assert python(program).splitlines() == [
        r"hf://datasets/me/corpus/data/a.txt b'a b\n' True",
        r"hf://datasets/me/corpus/data/b.txt b'c d e\n' True",
    ]
    assert web.seen[-1][1] == "Bearer dummy"


def test_local_files_do_not_import_fsspec(tmp_path):
    on_disk(tmp_path, {"a.txt": b"a\n", "b.parquet": parquet(["b"])})
    program = f"""
import sys
from ngramdb.files.inputs import expand
from ngramdb.files.readers import Reader
print([list(Reader(file).blocks()) for file in expand({str(tmp_path)!r})], "fsspec" in sys.modules)
"""
    assert python(program) == "[[b'a\\n'], [b'b\\n']] False\n"
