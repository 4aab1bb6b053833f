"""The service's one path to a prediction. Every interface hands it a decoder and an encoder.

A small request is answered on the event loop, since a visit to a thread would cost more than the
answer. As soon as a request shows itself to be larger, it moves to a queue.
"""

import asyncio
from collections.abc import Callable, Generator, Iterator, Mapping
from functools import partial
from typing import Any, TypeVar

import anyio
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from pinnpoint import Catalog, Limits, Model, Prediction, System
from pinnpoint.analyses import analyse
from pinnpoint.analyses.results import Result
from pinnpoint.analyses.runs import Run
from pinnpoint.codegen.compiler import lanes
from pinnpoint.engines.draft import Draft
from pinnpoint.engines.solvers import solvers_of
from pinnpoint.errors import CheckpointError, UnknownModelError
from pinnpoint.requests import units
from pinnpoint.requests.query import Query
from pinnpoint.threads import Stop
from pinnpoint_service.admission.bodies import Bodies
from pinnpoint_service.admission.queues import Place, Queue, Queues
from pinnpoint_service.admission.sizes import (
    MEDIUM,
    SMALL,
    LimitsWithRoom,
    OutgrownError,
    needs_long_solve,
)
from pinnpoint_service.api.replies import Chunks
from pinnpoint_service.observability.exchange import Exchange, exchange_of
from pinnpoint_service.settings import Settings

T = TypeVar("T")
Decode = Callable[[bytes], tuple[Model, Mapping[str, Any]]]
Encode = Callable[[Prediction], Response]
_MOST_REMEMBERED = 1000


class Gateway:
    def __init__(self, catalog: Catalog, settings: Settings) -> None:
        self.catalog = catalog
        self.limits = limits = settings.limits
        self.queues = Queues.of(settings)
        self._bodies = Bodies(self.queues, settings)
        self._compiled: set[tuple[System, tuple[str, ...], bool, int]] = set()
        """The integrators that are ready: for which derivatives, and whether for measures."""
        self._limits_in: dict[Queue | None, Limits] = {
            None: LimitsWithRoom.of(limits, SMALL),
            self.queues.medium: LimitsWithRoom.of(limits, MEDIUM),
            self.queues.large: limits,
        }

    async def answer(self, request: Request, interface: str, decode: Decode, encode: Encode) -> Response:
        """`decode` and `encode` may be called on any thread. `encode` returns `Chunks` for what may be
        large. Errors propagate, and the timing record is written once the reply has been sent."""
        exchange = exchange_of(request.scope)
        exchange.interface, place, stop = interface, exchange.place, Stop()
        parts = await self._bodies.receive(request, exchange.headers, place)
        units.MAY_WAIT.set(False)  # for this task, and not for the queues' threads
        steps = self._steps(exchange, parts, decode, encode, stop)
        step = place.queue or next(steps)
        return await _finish(request, place, step, steps, stop) if isinstance(step, Queue) else step

    async def analyse(
        self,
        request: Request,
        name: str,
        decode: Callable[[Stop, bytes], tuple[Model, Mapping[str, Any]]],
        encode: Callable[[Result], Response],
    ) -> Response:
        """As `answer`, all on one thread of the analyses' queue."""
        exchange = exchange_of(request.scope)
        exchange.interface, place, stop = name, exchange.place, Stop()
        parts = await self._bodies.receive(request, exchange.headers, place)

        def steps() -> Iterator[Response]:
            model, fields = _decode(partial(decode, stop), parts)
            exchange.model = model
            _load(model, model.reader.trial(derivative=False))
            exchange.run = Run(model, self.limits, stop)
            response = encode(analyse(name, exchange.run, fields))
            response.raw_headers.append((b"pinnpoint-model", model.reference.encode()))
            yield response

        return await _finish(request, place, self.queues.analysis, steps(), stop)

    async def read(self, request: Request, decode: Callable[[bytes], T]) -> T:
        """The decoded body of a request that predicts nothing."""
        exchange = exchange_of(request.scope)
        parts = await self._bodies.receive(request, exchange.headers, exchange.place)
        return await exchange.place.run(_decode, decode, parts)

    def _steps(
        self, exchange: Exchange, parts: list[bytes], decode: Decode, encode: Encode, stop: Stop
    ) -> Iterator[Queue | Response]:
        """Yields each queue that the request must move to, and last its response. All between two
        moves is one visit to a thread, since each visit waits twice for a core and for the GIL."""
        place, queues = exchange.place, self.queues
        kept = [] if place.queue else parts.copy()
        try:
            model, query = yield from self._read_query(exchange, *_decode(decode, parts))
        except units.NotLoadedError:
            yield from self._compile(place, units.load)
            model, query = yield from self._read_query(exchange, *_decode(decode, kept))
        query.stop = stop
        if not model.is_ready_for(query):
            yield from self._compile(place, lambda: _load(model, query))
        if query.work > MEDIUM.periods and place.queue is not queues.large:
            yield queues.large
        elif place.queue is None and query.work > SMALL.periods:
            yield queues.medium
        draft = model.draft(query, self.limits)
        if draft.needs_solver:
            yield from self._prepare_solvers(place, model, draft)
        prediction = exchange.prediction = model.complete(draft)
        response = encode(prediction)
        response.raw_headers += (
            (b"pinnpoint-model", prediction.model.encode()),
            (b"pinnpoint-rows", b"%d" % prediction.rows),
        )
        if place.queue and isinstance(response, Chunks):
            response.encode_ahead()
        yield response

    def _prepare_solvers(self, place: Place, model: Model, draft: Draft) -> Iterator[Queue]:
        """Runs the integrator, and then moves to where what is left for odeint can be done."""
        query, rows = draft.query, len(draft.untrusted)
        kind = query.gradient, bool(query.measures), 1 if rows <= lanes() else lanes() + 1
        kernels = model.system, *kind
        if rows and kernels not in self._compiled:
            yield from self._compile(place, lambda: solvers_of(model.system).integrator(*kind))
            if len(self._compiled) > _MOST_REMEMBERED:
                self._compiled.clear()
            self._compiled.add(kernels)
        if place.queue is None:
            yield self.queues.medium
        if place.queue is self.queues.medium:
            draft.limits = self._limits_in[place.queue]
            try:
                model.integrate(draft)
            except OutgrownError:
                yield self.queues.large
            draft.limits = self.limits
        model.integrate(draft)
        if (draft.query.verify or len(draft.untrusted)) and needs_long_solve(draft):
            yield self.queues.solver

    def _compile(self, place: Place, work: Callable[[], object]) -> Iterator[Queue]:
        """Where it keeps no thread from the requests that take milliseconds."""
        if place.queue is self.queues.large:  # Its slot stands for its memory.
            work()
        else:
            yield self.queues.compiler
            work()
            yield self.queues.medium

    def _read_query(
        self, exchange: Exchange, model: Model, fields: Mapping[str, Any]
    ) -> Generator[Queue, None, tuple[Model, Query]]:
        exchange.model = model
        while True:
            try:
                exchange.query = model.read(fields, self._limits_in[exchange.place.queue])
                return model, exchange.query
            except OutgrownError as outgrown:
                queue = self.queues.large if outgrown.values > MEDIUM.values else self.queues.medium
            yield queue


def _load(model: Model, query: Query) -> None:
    try:
        model.prepare(query)  # In full, as later requests for this version will run on the event loop.
    except CheckpointError as error:
        raise UnknownModelError("model", "cannot be used", str(error), model.reference) from error


async def _finish(
    request: Request, place: Place, first: Queue, steps: Iterator[Queue | Response], stop: Stop
) -> Response:
    with anyio.CancelScope() as work:
        watcher = asyncio.create_task(_cancel_on_hang_up(request, work))
        try:
            return await _finish_in_queues(place, first, steps)
        finally:
            # After a hang-up, or at the deadline of a shutdown, a thread is still at work.
            stop.set()
            watcher.cancel()
    raise ClientDisconnect


async def _finish_in_queues(
    place: Place, step: Queue | Response, steps: Iterator[Queue | Response]
) -> Response:
    while isinstance(step, Queue):
        await place.enter(step)
        step = await place.run(next, steps)
    return step


async def _cancel_on_hang_up(request: Request, work: anyio.CancelScope) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    work.cancel()


def _decode(decode: Callable[[bytes], T], parts: list[bytes]) -> T:
    body = b"".join(parts)
    parts.clear()
    return decode(body)
