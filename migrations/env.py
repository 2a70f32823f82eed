"""Runs the catalog's revisions on the connection that `ngramdb.storage.catalog` hands over."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], render_as_batch=True)
context.run_migrations()
