"""Commands that fill a store, describe it and keep it in order."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

import ngramdb
from ngramdb.cli import options as o
from ngramdb.cli.output import Printer, notify
from ngramdb.errors import DamagedStoreError
from ngramdb.files.overview import Overview
from ngramdb.runtime.paths import is_store, user_path

AllowDuplicates = Annotated[
    bool, Option("--allow-duplicates", help="Count a file that the source already holds.")
]
LeastCount = Annotated[int, Option(help="Leave out n-grams seen fewer times.")]


def ingest(
    store: o.StorePath,
    files: o.Files,
    *,
    order: o.Order = None,
    source: o.Source = "main",
    keep_text: o.KeepText = None,
    rules: o.TextRules,
    reading: o.Reading,
    allow_duplicates: AllowDuplicates = False,
    cluster: o.Cluster,
    printer: Printer,
) -> None:
    """Count text into a new or existing store.

    Example: ngramdb ingest novels train-*.txt.zst --order 5
    """
    with (
        cluster.connect(store) as resources,
        ngramdb.open_or_create(store, order, keep_text=keep_text, **rules, **resources) as opened,
    ):
        summary = opened.ingest(files, source=source, **reading, allow_duplicates=allow_duplicates)
    printer.record(asdict(summary))


def info(store: o.ModelSource, *, printer: Printer) -> None:
    """Show a store's settings, sources and models, or what a model file holds.

    Example: ngramdb info novels
    """
    if user_path(store).is_file():
        overview = Overview.of_model(facts := ngramdb.load(store).info())
    else:
        with ngramdb.open(store) as opened:
            overview = Overview.of_store(facts := opened.info(), opened.tokenizer.describe())
    if printer.format:
        printer.record(facts)
    else:
        print(*overview.lines(), sep="\n")


def drop(
    store: o.StorePath,
    *,
    source: Annotated[str | None, Option(metavar="NAME", help="The source to remove.")] = None,
    model: Annotated[str | None, Option(metavar="NAME", help="The model to remove.")] = None,
    printer: Printer,
) -> None:
    """Remove a source or a model.

    Example: ngramdb drop novels --source drafts
    """
    with ngramdb.open(store) as opened:
        summary = opened.drop(source=source, model=model)
    printer.record(asdict(summary))


def compact(
    store: o.StorePath, *, source: o.Sources = None, cluster: o.Cluster, printer: Printer
) -> None:
    """Join each source's segments into one.

    Example: ngramdb compact novels
    """
    with cluster.connect(store) as resources, ngramdb.open(store, **resources) as opened:
        summaries = opened.compact(source)
    printer.rows(map(asdict, summaries))


def verify(store: o.StorePath, *, limits: o.Limits, printer: Printer) -> None:
    """Check every file against its checksum, and list the damaged ones.

    Example: ngramdb verify novels
    """
    with ngramdb.open(store, **limits) as opened:
        found = opened.verify()
    columns = ["file", "problem", "kind", "name"] if printer.csv else None
    printer.rows(map(asdict, found), columns)
    if found:
        raise DamagedStoreError(
            f"{opened.path} has {len(found)} damaged file(s). Restore them from a copy, or remove "
            "their source or model with `ngramdb drop` and make it again."
        )
    notify(f"Every file of {opened.path} is intact.")


def export_counts(
    store: o.StorePath,
    folder: Annotated[str, Argument(metavar="DIR", help="A new or empty folder.")],
    *,
    layout: Annotated[
        str, Option(help="srilm (one text file) or web1t (a folder of gzip files an order).")
    ] = "srilm",
    order: Annotated[int | None, Option(help="The highest order (default: the store's).")] = None,
    min_count: LeastCount = 1,
    source: o.Sources = None,
    resources: o.Resources,
    printer: Printer,
) -> None:
    """Write the counts as sorted lines of an n-gram, a tab and its count.

    Example: ngramdb export-counts novels counts --layout web1t --min-count 2
    """
    with ngramdb.open(store, **resources) as opened:
        summary = opened.export_counts(
            folder, layout=layout, order=order, min_count=min_count, source=source
        )
    printer.record(asdict(summary))


def import_counts(
    store: o.StorePath,
    files: o.Files,
    *,
    order: Annotated[
        int | None, Option(help="The highest order of a new store (default: that of the files).")
    ] = None,
    min_count: LeastCount = 1,
    layout: Annotated[
        str | None,
        Option(help="books for Google Books n-grams. Others are known by their content."),
    ] = None,
    years: Annotated[
        str | None, Option(help="The years of Google Books to sum, as 1900-1999 (default: all).")
    ] = None,
    source: o.Source = "main",
    rules: o.WordRules,
    encoding: o.Encoding = "utf-8",
    skip_bad_records: o.SkipBadRecords = False,
    allow_duplicates: AllowDuplicates = False,
    cluster: o.Cluster,
    printer: Printer,
) -> None:
    """Add SRILM, Web 1T or Google Books counts, or a frequency list, to a store.

    Example: ngramdb import-counts web web1t/data --order 3
    """
    from ngramdb.storage.records import MAX_ORDER

    limit = MAX_ORDER if order is None and not is_store(store) else order
    with (
        cluster.connect(store) as resources,
        ngramdb.open_or_create(store, limit, **rules, **resources) as opened,
    ):
        summary = opened.import_counts(
            files,
            source=source,
            order=order,
            min_count=min_count,
            layout=layout,
            years=years,
            encoding=encoding,
            skip_bad_records=skip_bad_records,
            allow_duplicates=allow_duplicates,
        )
    printer.record(asdict(summary))
