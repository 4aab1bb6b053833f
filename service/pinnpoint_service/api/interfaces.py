"""What /v1 and each protocol have in common."""

import functools
from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple

from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.routing import Match
from starlette.types import Scope

from pinnpoint_service.problem import Problem


class Interface(NamedTuple):
    name: str
    """In the timing log."""
    owns: Callable[[str], bool]
    """Whether a path is one of its own."""
    predicts: Callable[[str, str], bool]
    """Whether a method and a path of its own ask for a prediction, and so leave a timing record."""
    refusal: Callable[[Problem], Response]
    """In the shape that its clients expect."""


class UnparsedRoute(APIRoute):
    """For endpoints that take the request and the path's parameters, and read the rest themselves.

    The model checks a request, so FastAPI has no dependency to solve, and its solver takes longer than a row.
    """

    @functools.cached_property
    def _ending(self) -> str:
        return self.path.rpartition("}")[2]

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        # Each system adds routes, and a request passes all of those before its own.
        return super().matches(scope) if scope["path"].endswith(self._ending) else (Match.NONE, {})

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        async def handle(request: Request) -> Response:
            response: Response = await self.endpoint(request, **request.path_params)
            return response

        return handle
