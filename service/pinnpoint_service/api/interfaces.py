"""What /v1 and each protocol have in common."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.routing import Match
from starlette.types import Receive, Scope, Send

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

    The model checks a request, so there is no dependency to solve or to close, which takes longer than a row.
    """

    @functools.cached_property
    def _ending(self) -> str:
        return self.path.rpartition("}")[2]

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        # Each system adds routes, and a request passes all of those before its own.
        return super().matches(scope) if scope["path"].endswith(self._ending) else (Match.NONE, {})

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] in (self.methods or ()):
            response = await self.endpoint(Request(scope, receive, send), **scope["path_params"])
            await response(scope, receive, send)
        else:
            await super().handle(scope, receive, send)
