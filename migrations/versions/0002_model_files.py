"""Store format 2: a model's record names its file."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("models", sa.Column("file", sa.Text, nullable=False, server_default="index.bin"))
