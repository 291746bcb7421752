"""The Alembic history of the registry's tables."""

from chaoscast_migrations.upgrade import migrate

__all__ = ["migrate"]
