"""Alembic's entry point. `core.store.opening` supplies the connection, and its one transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
context.run_migrations()
