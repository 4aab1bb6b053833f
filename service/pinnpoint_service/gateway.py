"""The service's one path to a prediction. Every interface hands it a decoder and an encoder.

A small request is answered on the event loop, since a visit to a thread would cost more than the
answer. As soon as a request shows itself to be larger, it moves to a lane:

    medium   batches and solves that take milliseconds
    large    those whose memory or time could starve the others
    solver   long work for odeint
"""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from pinnpoint import Catalog, Limits, Model, Prediction
from pinnpoint.errors import CheckpointError, LimitError, RequestError, UnknownModelError
from pinnpoint.model import Draft
from pinnpoint.query import Query
from pinnpoint_service.exchange import Exchange, exchange_of
from pinnpoint_service.lanes import Lane
from pinnpoint_service.problems import Problem
from pinnpoint_service.settings import Settings

T = TypeVar("T")
Fields = Mapping[str, Any]


@dataclass(frozen=True)
class _Size:
    body_bytes: int
    values: int
    periods: int


_SMALL = _Size(body_bytes=32 * 2**10, values=8192, periods=200)
"""About half a millisecond."""
_MEDIUM = _Size(body_bytes=4 * 2**20, values=2_500_000, periods=250_000)
_SHORT_SOLVE_PERIODS = 200


class _OutgrownError(Exception):
    def __init__(self, values: int) -> None:
        self.values = values


@dataclass(frozen=True)
class _LimitsWithRoom(Limits):
    """Also stops an allowed request before it allocates more than its present place has room for."""

    room: int = 0

    def check_values(self, values: int, field: str) -> None:
        if values > self.room:
            super().check_values(values, field)
            raise _OutgrownError(values)


class Gateway:
    def __init__(self, catalog: Catalog, settings: Settings) -> None:
        self.catalog = catalog
        self.limits = limits = settings.limits
        self._settings = settings
        self._medium = Lane("medium", slots=16, threads=3, queue=16 * settings.queue)
        self.large = Lane("large", settings.large_requests, settings.large_requests, settings.queue)
        # odeint calls back into Python, so further threads would only take turns.
        self._solver = Lane("solver", slots=2, threads=2, queue=settings.queue)
        self.lanes = (self._medium, self.large, self._solver)
        self._limits_in: dict[Lane | None, Limits] = {
            lane: _LimitsWithRoom(**vars(limits), room=min(size.values, settings.max_values))
            for lane, size in ((None, _SMALL), (self._medium, _MEDIUM))
        }
        self._limits_in[self.large] = limits

    async def answer(
        self,
        request: Request,
        interface: str,
        decode: Callable[[bytes], tuple[Model, Fields]],
        encode: Callable[[Prediction], Response],
    ) -> Response:
        """`decode` and `encode` may be called on any thread. `encode` returns `Chunks` for what may be
        large. Errors propagate, and the timing record is written once the reply has been sent."""
        exchange = exchange_of(request.scope)
        exchange.interface = interface
        model, query = await self._read_query(request, exchange, decode)
        if query.work > _MEDIUM.periods:
            await self._move(request, self.large)
        elif query.work > _SMALL.periods or not model.loaded:
            await self._move(request, self._medium)
        draft = await _run(exchange, self._draft, model, query)
        if draft.needs_solver:
            short = _solver_periods(draft) <= _SHORT_SOLVE_PERIODS
            await self._move(request, self._medium if short else self._solver)
        return await _run(exchange, _finish, exchange, model, draft, encode)

    async def read(self, request: Request, decode: Callable[[bytes], T]) -> T:
        """The decoded body, which is refused as soon as it is known to be over the limit."""
        declared, compressed = 0, False
        for name, value in request.scope["headers"]:
            if name == b"content-length":
                declared = int(value)
            elif name == b"content-encoding":
                compressed = value != b"identity"
        unseen = len(request.scope["query_string"])
        if declared + unseen > _SMALL.body_bytes or declared > self._settings.max_body_bytes:
            await self._make_room(request, declared, unseen)
        if compressed:  # A decoder may inflate it to any size up to the limit.
            await self._move(request, self.large)
        exchange = exchange_of(request.scope)
        parts: list[bytes] = []
        # A small body nearly always comes in one part, and needs no deadline while it holds no slot.
        more = exchange.lane is not None or await _receive(request, parts)
        if more or len(parts[0]) > declared:
            await self._receive_rest(request, parts, more)
        return await _run(exchange, _decode, decode, parts)

    def close(self) -> None:
        for lane in self.lanes:
            lane.close()

    async def _read_query(
        self, request: Request, exchange: Exchange, decode: Callable[[bytes], tuple[Model, Fields]]
    ) -> tuple[Model, Query]:
        model, fields = await self.read(request, decode)
        exchange.model = model
        while True:
            try:
                query = await _run(exchange, model.read, fields, self._limits_in[exchange.lane])
            except _OutgrownError as outgrown:
                await self._move(request, self.large if outgrown.values > _MEDIUM.values else self._medium)
            else:
                exchange.query = query
                return model, query

    async def _receive_rest(self, request: Request, parts: list[bytes], more: bool) -> None:
        size, patience = sum(map(len, parts)), self._settings.client_timeout
        clock = asyncio.get_running_loop().time
        while True:
            await self._make_room(request, size)
            if not more:
                return
            started = clock()
            try:
                async with asyncio.timeout(patience):
                    more = await _receive(request, parts)
            except TimeoutError:
                rule = f"did not arrive within {self._settings.client_timeout:g} s"
                cause = RequestError("body", rule, "Send it again, or in smaller requests.")
                raise Problem.of(408, cause, "request_timeout", Connection="close") from None
            patience -= clock() - started
            size += len(parts[-1])

    async def _make_room(self, request: Request, body_bytes: int, query_bytes: int = 0) -> None:
        if body_bytes > self._settings.max_body_bytes:
            rule = f"is over the limit of {self._settings.max_body_bytes:,} bytes"
            raise Problem.of(413, LimitError("body", rule, "Send fewer rows or times at once."))
        if body_bytes + query_bytes > _SMALL.body_bytes:
            await self._move(request, self.large if body_bytes > _MEDIUM.body_bytes else self._medium)

    async def _move(self, request: Request, lane: Lane) -> None:
        """A large request stays where it is, since only that lane accounts for its memory."""
        exchange = exchange_of(request.scope)
        if exchange.lane in (lane, self.large):
            return
        exchange.leave_lane()
        waited = await lane.enter()
        exchange.lane = lane
        # Asking while the body is still arriving would swallow a part of it.
        if waited and exchange.model is not None and await request.is_disconnected():
            raise ClientDisconnect

    def _draft(self, model: Model, query: Query) -> Draft:
        if not model.loaded:
            try:
                # Warmed in full, as later requests for this version will run on the event loop.
                model.load(warm=True)
            except CheckpointError as error:
                raise UnknownModelError("model", "cannot be used", str(error), model.reference) from error
        return model.draft(query, self.limits)


async def _run(exchange: Exchange, function: Callable[..., T], *arguments: Any) -> T:
    return function(*arguments) if exchange.lane is None else await exchange.lane.run(function, *arguments)


async def _receive(request: Request, parts: list[bytes]) -> bool:
    """Adds the next part of the body, and returns whether more will follow."""
    message = await request.receive()
    if message["type"] != "http.request":
        raise ClientDisconnect
    parts.append(message.get("body", b""))
    return bool(message.get("more_body"))


def _decode(decode: Callable[[bytes], T], parts: list[bytes]) -> T:
    body = b"".join(parts)
    parts.clear()
    return decode(body)


def _solver_periods(draft: Draft) -> float:
    query = draft.query
    spans = 1 + np.broadcast_to(query.periods, query.rows)
    # A row that the reference answers is solved three times for its estimate, and again for derivatives.
    return float(query.verify * spans.sum() + (3 + len(query.gradient)) * spans[draft.untrusted].sum())


def _finish(
    exchange: Exchange, model: Model, draft: Draft, encode: Callable[[Prediction], Response]
) -> Response:
    prediction = model.complete(draft)
    exchange.device, exchange.timings_ms = prediction.device, prediction.timings_ms
    exchange.solved_by_odeint = len(prediction.solved_by_odeint)
    if prediction.verification is not None:
        exchange.difference = prediction.verification.max_abs_error, prediction.verification.max_rel_error
    response = encode(prediction)
    response.raw_headers += (
        (b"pinnpoint-model", prediction.model.encode()),
        (b"pinnpoint-rows", b"%d" % prediction.rows),
    )
    return response
