"""A short cut past FastAPI's solving of parameters, which takes a tenth of a short forecast."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute


class DirectRoute(APIRoute):
    """For an async endpoint that takes the request, text from the path and optional queries, and gives a `Response`."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        solve_and_call = super().get_route_handler()

        async def handle(request: Request) -> Response:
            if request.scope["query_string"]:
                return await solve_and_call(request)
            response: Response = await self.endpoint(request=request, **request.path_params)
            return response

        return handle
