"""Remember the idempotency key of an import."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("versions", sa.Column("idempotency_key", sa.Text(), nullable=True))
    op.add_column("versions", sa.Column("fingerprint", sa.Text(), nullable=True))
    op.create_index(op.f("ix_versions_idempotency_key"), "versions", ["idempotency_key"], unique=True)
