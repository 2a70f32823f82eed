"""Commands that fill a store and describe it."""

from dataclasses import asdict

import ngramdb
from ngramdb.cli import options as o
from ngramdb.cli.output import print_record, print_rows


def ingest(
    store: o.StorePath,
    files: o.Files,
    order: o.Order = None,
    source: o.Source = "main",
    tokenizer: o.TokenizerName = None,
    lowercase: o.Lowercase = None,
    stem: o.Stem = None,
    split_sentences: o.SplitSentences = None,
    field: o.Field = None,
    encoding: o.Encoding = "utf-8",
    format: o.Format = None,
    skip_bad_records: o.SkipBadRecords = False,
    allow_duplicates: o.AllowDuplicates = False,
    memory: o.Memory = None,
    threads: o.Threads = None,
    temp_dir: o.TempDir = None,
    scheduler: o.Scheduler = None,
    json: o.Json = False,
    csv: o.Csv = False,
) -> None:
    """Count text into a new or existing store.

    Example: ngramdb ingest novels train-*.txt.zst --order 5
    """
    from ngramdb.runtime.cluster import cluster

    with (
        cluster(scheduler, store, memory=memory, threads=threads, temp_dir=temp_dir) as resources,
        ngramdb.open_or_create(
            store,
            order,
            tokenizer=tokenizer,
            lowercase=lowercase,
            stem=stem,
            split_sentences=split_sentences,
            **resources,
        ) as opened,
    ):
        summary = opened.ingest(
            files,
            source=source,
            **o.reading(field, encoding, format, skip_bad_records),
            allow_duplicates=allow_duplicates,
        )
    print_record(asdict(summary), json, csv)


def info(store: o.StorePath, json: o.Json = False, csv: o.Csv = False) -> None:
    """Show a store's settings, sources and models.

    Example: ngramdb info novels
    """
    with ngramdb.open(store) as opened:
        facts = opened.info()
    if json or csv:
        print_record(facts, json, csv)
        return
    totals = {name: facts[name] for name in ("order", "sentences", "words")}
    print_record({"tokenizer": opened.tokenizer.describe(), **totals}, json, csv)
    for kind in ("sources", "models"):
        if facts[kind]:
            print(f"\n{kind}")
            print_rows(facts[kind], json, csv)
