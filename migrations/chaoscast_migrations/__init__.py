"""The database's Alembic history."""
