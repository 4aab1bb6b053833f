"""`/v1/{system}/study`, `fit` and `optimize`."""

from http import HTTPMethod
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response

from pinnpoint import Catalog, Model, RequestError, System
from pinnpoint.analyses import ANALYSES
from pinnpoint.analyses.results import Result
from pinnpoint.errors import suggest
from pinnpoint.formats import FORMATS, analyses
from pinnpoint.formats.json_body import read_json
from pinnpoint.formats.text_fields import merge_fields
from pinnpoint.threads import Stop
from pinnpoint_service.api import analysis_schemas, errors, negotiation
from pinnpoint_service.api.gateway import Gateway
from pinnpoint_service.api.interfaces import UnparsedRoute
from pinnpoint_service.api.replies import Chunks
from pinnpoint_service.problem import Problem

_ABOUT = {
    "study": (
        "Study {}",
        "How uncertain values spread into the outputs: statistics with their sampling error, the yield "
        "against requirements, and Sobol indices.",
    ),
    "fit": (
        "Fit {} to a measurement",
        "The parameters that best explain measured samples, with no starting guess. The body is JSON, or the "
        "measurement file itself with the other fields in the query string.",
    ),
    "optimize": (
        "Optimise {}",
        "The design with the least or the largest measure, within bounds and under requirements on measures.",
    ),
}
_ANSWERED = {"description": "The result.", "content": negotiation.OTHER_CONTENT}


def path_of(system: System, analysis: str) -> str:
    return f"/v1/{system.name}/{analysis}"


def add_routes(routes: APIRouter, gateway: Gateway) -> None:
    """A typed POST for each system and analysis. `openapi.py` adds what depends on the models being
    served."""
    for system in gateway.catalog.systems.values():
        for analysis in ANALYSES:
            _add(routes, gateway, system, analysis)

    async def no_such_route(request: Request, system: str) -> Response:
        if request.method != "POST":
            raise HTTPException(405, headers={"Allow": "POST"})
        cause = RequestError("system", "does not exist", suggest(system, gateway.catalog.systems), system)
        raise Problem.of(404, cause, "unknown_system")

    for analysis in ANALYSES:
        methods = [method.value for method in HTTPMethod]
        routes.add_api_route(
            f"/v1/{{system}}/{analysis}", no_such_route, methods=methods, include_in_schema=False
        )


def _add(routes: APIRouter, gateway: Gateway, system: System, analysis: str) -> None:
    async def answer(request: Request) -> Response:
        call = _Call(gateway.catalog, system, analysis, request)
        return await gateway.analyse(request, analysis, call.decode, call.encode)

    summary, description = _ABOUT[analysis]
    routes.add_api_route(
        path_of(system, analysis),
        answer,
        methods=["POST"],
        route_class_override=UnparsedRoute,
        tags=["analyses"],
        operation_id=f"{analysis}_{system.name}",
        summary=summary.format(system.name),
        description=description,
        response_model=analysis_schemas.REPLIES[analysis],
        responses=errors.documented(404, 408, 413, 422, 503) | {200: _ANSWERED},
    )


class _Call:
    def __init__(self, catalog: Catalog, system: System, analysis: str, request: Request) -> None:
        self._catalog, self._system, self._analysis, self._request = catalog, system, analysis, request
        self._format = FORMATS["json"]

    def decode(self, stop: Stop, body: bytes) -> tuple[Model, dict[str, Any]]:
        request, system = self._request, self._system
        fields = analyses.read_fields(negotiation.pairs(request.scope["query_string"]), system)
        is_json = negotiation.is_json(request, body)
        if not is_json and negotiation.is_form(request, body):
            fields = merge_fields(fields, analyses.read_fields(negotiation.pairs(body.strip()), system))
        elif is_json or self._analysis != "fit":
            fields = merge_fields(fields, read_json(body))
        else:
            negotiation.check_lines(body)
            fields = analyses.with_file(fields, body, system, stop)
        self._format = negotiation.reply_format(request, fields)
        return self._catalog.get(fields.pop("model", system.name), system), fields

    def encode(self, result: Result) -> Response:
        response = Chunks(lambda: analyses.encode(result, self._format), self._format.media_type)
        if result.warnings:  # A CSV has no other place for them.
            response.headers["Pinnpoint-Warnings"] = ", ".join(warning.code for warning in result.warnings)
        return negotiation.named(response, self._format, f"{self._system.name}-{self._analysis}")
