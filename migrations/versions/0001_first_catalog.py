"""The catalog of store format 1."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

TABLES: dict[str, dict[str, Any]] = {
    "settings": {
        "format_version": sa.Integer,
        "order": sa.Integer,
        "tokenizer": sa.JSON,
        "generation": sa.BigInteger,
        "counts_version": sa.BigInteger,
    },
    "segments": {
        "folder": sa.Text,
        "source": sa.Text,
        "sentences": sa.BigInteger,
        "words": sa.BigInteger,
        "ngrams": sa.JSON,
        "partitions": sa.JSON,
        "cutoff": sa.BigInteger,
    },
    "inputs": {"source": sa.Text, "digest": sa.Text, "path": sa.Text},
    "models": {
        "name": sa.Text,
        "folder": sa.Text,
        "smoothing": sa.Text,
        "ngrams": sa.JSON,
        "tokenizer": sa.JSON,
        "parameters": sa.JSON,
        "recipe": sa.JSON,
        "counts_version": sa.BigInteger,
    },
    "files": {"folder": sa.Text, "name": sa.Text, "size": sa.BigInteger, "checksum": sa.Text},
}


def upgrade() -> None:
    for table, columns in TABLES.items():
        op.create_table(
            table,
            sa.Column("id", sa.Integer, primary_key=True),
            *(sa.Column(name, kind, nullable=False) for name, kind in columns.items()),
        )
