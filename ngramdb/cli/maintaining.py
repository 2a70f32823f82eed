"""Commands that keep a store in order, and exchange its counts."""

from dataclasses import asdict, fields
from typing import Annotated

from typer import Argument, Option

import ngramdb
from ngramdb.cli import options as o
from ngramdb.cli.output import notify, print_record, print_rows
from ngramdb.errors import DamagedStoreError

LeastCount = Annotated[int, Option(help="Leave out n-grams seen fewer times.")]


def drop(
    store: o.StorePath,
    source: Annotated[str | None, Option(metavar="NAME", help="The source to remove.")] = None,
    model: Annotated[str | None, Option(metavar="NAME", help="The model to remove.")] = None,
    json: o.Json = False,
    csv: o.Csv = False,
) -> None:
    """Remove a source or a model.

    Example: ngramdb drop novels --source drafts
    """
    with ngramdb.open(store) as opened:
        summary = opened.drop(source=source, model=model)
    print_record(asdict(summary), json, csv)


def compact(
    store: o.StorePath,
    source: o.Sources = None,
    memory: o.Memory = None,
    threads: o.Threads = None,
    temp_dir: o.TempDir = None,
    scheduler: o.Scheduler = None,
    json: o.Json = False,
    csv: o.Csv = False,
) -> None:
    """Join each source's segments, to speed up queries and training.

    Example: ngramdb compact novels
    """
    from ngramdb.runtime.cluster import cluster

    with (
        cluster(scheduler, store, memory=memory, threads=threads, temp_dir=temp_dir) as resources,
        ngramdb.open(store, **resources) as opened,
    ):
        summaries = opened.compact(source)
    print_rows(map(asdict, summaries), json, csv)


def verify(
    store: o.StorePath,
    memory: o.Memory = None,
    threads: o.Threads = None,
    json: o.Json = False,
    csv: o.Csv = False,
) -> None:
    """Check every file against its checksum, and list the damaged ones.

    Example: ngramdb verify novels
    """
    from ngramdb.storage.maintenance import Damage

    with ngramdb.open(store, memory=memory, threads=threads) as opened:
        found = opened.verify()
    columns = [field.name for field in fields(Damage)] if csv else None
    print_rows(map(asdict, found), json, csv, columns)
    if found:
        raise DamagedStoreError(
            f"{opened.path} has {len(found)} damaged file(s). Restore them from a copy, or remove "
            "their source or model with `ngramdb drop` and make it again."
        )
    notify(f"Every file of {opened.path} is intact.")


def export_counts(
    store: o.StorePath,
    folder: Annotated[str, Argument(metavar="DIR", help="A new or empty folder.")],
    layout: Annotated[
        str, Option(help="srilm (one text file) or web1t (a folder of gzip files an order).")
    ] = "srilm",
    order: Annotated[int | None, Option(help="The highest order (default: the store's).")] = None,
    min_count: LeastCount = 1,
    source: o.Sources = None,
    memory: o.Memory = None,
    threads: o.Threads = None,
    temp_dir: o.TempDir = None,
    json: o.Json = False,
    csv: o.Csv = False,
) -> None:
    """Write the counts as sorted lines of an n-gram, a tab and its count.

    Example: ngramdb export-counts novels counts --layout web1t --min-count 2
    """
    with ngramdb.open(store, memory=memory, threads=threads, temp_dir=temp_dir) as opened:
        summary = opened.export_counts(
            folder, layout=layout, order=order, min_count=min_count, source=source
        )
    print_record(asdict(summary), json, csv)


def import_counts(
    store: o.StorePath,
    files: o.Files,
    order: Annotated[
        int | None, Option(help="The highest order of a new store (default: that of the files).")
    ] = None,
    min_count: LeastCount = 1,
    source: o.Source = "main",
    tokenizer: o.TokenizerName = None,
    lowercase: o.Lowercase = None,
    stem: o.Stem = None,
    encoding: o.Encoding = "utf-8",
    skip_bad_records: o.SkipBadRecords = False,
    allow_duplicates: o.AllowDuplicates = False,
    memory: o.Memory = None,
    threads: o.Threads = None,
    temp_dir: o.TempDir = None,
    scheduler: o.Scheduler = None,
    json: o.Json = False,
    csv: o.Csv = False,
) -> None:
    """Add SRILM or Google Web 1T counts to a new or existing store.

    Example: ngramdb import-counts web web1t/data --order 3
    """
    from ngramdb.runtime.cluster import cluster
    from ngramdb.runtime.paths import is_store
    from ngramdb.storage.records import MAX_ORDER

    limit = MAX_ORDER if order is None and not is_store(store) else order
    with (
        cluster(scheduler, store, memory=memory, threads=threads, temp_dir=temp_dir) as resources,
        ngramdb.open_or_create(
            store, limit, tokenizer=tokenizer, lowercase=lowercase, stem=stem, **resources
        ) as opened,
    ):
        summary = opened.import_counts(
            files,
            source=source,
            order=order,
            min_count=min_count,
            encoding=encoding,
            skip_bad_records=skip_bad_records,
            allow_duplicates=allow_duplicates,
        )
    print_record(asdict(summary), json, csv)
