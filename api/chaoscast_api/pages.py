"""The web console's files. They hold no data, so they need no key."""

from importlib.resources import files
from pathlib import Path

from fastapi import FastAPI
from starlette.responses import FileResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

_FOLDER = Path(__file__).with_name("console")
_COASTS = str(files("chaoscast_maps") / "coasts.npy")
_HEADERS = {
    "Cache-Control": "no-cache",
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
}


class _ConsoleFiles(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_HEADERS)
        return response


def mount_console(app: FastAPI) -> None:
    app.add_route("/", lambda _: FileResponse(_FOLDER / "index.html", headers=_HEADERS), include_in_schema=False)
    app.add_route("/console/coasts.npy", lambda _: FileResponse(_COASTS, headers=_HEADERS), include_in_schema=False)
    app.mount("/console", _ConsoleFiles(directory=_FOLDER))
