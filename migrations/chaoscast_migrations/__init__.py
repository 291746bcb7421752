"""The Alembic history of the registry's tables."""

from chaoscast_migrations.upgrade import is_current, migrate

__all__ = ["is_current", "migrate"]
