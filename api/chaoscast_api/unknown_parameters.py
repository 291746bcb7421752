"""Refuses the parameters that FastAPI would ignore. `DELETE /v1/models/m?version=3` must not delete all of `m`."""

from collections import Counter

from fastapi import Request

from chaoscast_emulators.base import InputError


async def refuse_unknown_parameters(request: Request) -> None:
    """A route that has a query reads it into a strict model, which refuses unknown names by itself."""
    if request.query_params and not request.scope["route"].dependant.query_params:
        raise InputError(f"{next(iter(request.query_params))}: there is no such query parameter; this route has none.")
    if request.method == "DELETE" and await request.body():
        raise InputError("body: a DELETE takes none; its path says what to delete.")


async def repeated_fields(request: Request) -> list[str]:
    """The fields that a form gives more than once. Unless one is a list, FastAPI keeps only its last value."""
    counts = Counter(name for name, _ in (await request.form()).multi_items())
    return [name for name, count in counts.items() if count > 1]
