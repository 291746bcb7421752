"""Draft the revision that takes the history to today's tables: `python -m chaoscast_migrations 0002 "Add a column"`."""

import sys
import tempfile
from pathlib import Path

from alembic import command

from chaoscast_migrations.upgrade import alembic_config, locked, migrate
from chaoscast_registry.settings import Settings

revision, message = sys.argv[1:]
with tempfile.TemporaryDirectory() as home:
    settings = Settings(home=Path(home), database_url=None)
    migrate(settings)
    with locked(settings) as connection:
        command.revision(alembic_config(connection), message, autogenerate=True, rev_id=revision)
