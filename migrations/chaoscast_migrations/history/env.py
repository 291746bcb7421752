"""Run by Alembic, on the connection and in the transaction that `upgrade.locked` holds."""

from typing import Any, Literal

from alembic import context

from chaoscast_registry.tables import Words, metadata


def _render(kind: str, item: Any, _: Any) -> str | Literal[False]:
    """A revision must not depend on today's code."""
    return "sa.Text()" if kind == "type" and isinstance(item, Words) else False


context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    render_as_batch=True,
    render_item=_render,
)
context.run_migrations()
