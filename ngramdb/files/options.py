"""How input files are read, and the limits on what they hold."""

import io
from dataclasses import dataclass
from typing import TypedDict

from ngramdb.errors import OptionError

FORMATS = ("text", "jsonl", "parquet", "csv", "tsv", "conllu", "wet", "kaldi")
MAX_RECORD_BYTES = 1 << 30


class ReadKeywords(TypedDict, total=False):
    """`ReadOptions`, as keyword arguments."""

    field: str | int | None
    encoding: str
    skip_bad_records: bool
    format: str | None
    no_header: bool


@dataclass(frozen=True)
class ReadOptions:
    """What every command that reads text takes. `format` overrides the file's extension."""

    field: str | int | None = None
    encoding: str = "utf-8"
    skip_bad_records: bool = False
    format: str | None = None
    no_header: bool = False

    def __post_init__(self) -> None:
        if self.format is not None and self.format not in FORMATS:
            raise OptionError(f"Unknown format '{self.format}'. Use one of: {', '.join(FORMATS)}.")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except LookupError:
            raise OptionError(
                f"Unknown encoding '{self.encoding}'. "
                "Give `--encoding` a name such as utf-8, cp1252, latin-1 or utf-16."
            ) from None
