"""Share the workers between keys, and let long jobs take turns."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("owner", sa.Text(), nullable=False, server_default=""))
    op.add_column("jobs", sa.Column("worker_seconds", sa.Double(), nullable=False, server_default="0"))
    op.add_column("jobs", sa.Column("place", sa.Text(), nullable=True))
    op.add_column("jobs", sa.Column("outage", sa.Text(), nullable=True))
    op.drop_index(op.f("ix_jobs_stage_turn_serial"), "jobs")
    op.create_index(op.f("ix_jobs_stage_owner_turn_serial"), "jobs", ["stage", "owner", "turn", "serial"])
    op.add_column("api_keys", sa.Column("usage", sa.Double(), nullable=False, server_default="0"))
    op.add_column("api_keys", sa.Column("usage_at", sa.Double(), nullable=False, server_default="0"))
