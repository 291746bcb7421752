"""The names of models and aliases, and references made of them."""

import re

from chaoscast_emulators.base import InputError

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$"
DEFAULT_ALIAS = "champion"
LATEST = "latest"


def check_name(name: str, field: str = "model") -> None:
    if not re.fullmatch(NAME_PATTERN, name):
        raise InputError(
            f"{field}: a name has up to 100 letters, digits, dots, hyphens and underscores, "
            "and begins with a letter or a digit."
        )


def check_alias(alias: str) -> None:
    check_name(alias, "alias")
    if alias.isdigit() or alias.lower() == LATEST:
        raise InputError(f"alias: an alias cannot be a number or {LATEST!r}, which already mean versions.")


def version_number(text: str) -> int | None:
    """The version that the part of a reference after its `@` gives by number, if it does."""
    return int(text) if re.fullmatch("[0-9]{1,9}", text) else None
