"""Puts the service together. A request passes Recorder, Refusals and Door, and then reaches its route."""

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware

from pinnpoint import Catalog
from pinnpoint.equations.loading import load_systems
from pinnpoint_service import explorer
from pinnpoint_service.admission.door import Door
from pinnpoint_service.api import analyses, exports, files, model_cards, openapi, probes, trajectory
from pinnpoint_service.api.errors import documented
from pinnpoint_service.api.gateway import Gateway
from pinnpoint_service.api.refusals import HANDLERS, Refusals
from pinnpoint_service.observability.logs import AccessLog
from pinnpoint_service.observability.metrics import Metrics
from pinnpoint_service.observability.recorder import Recorder
from pinnpoint_service.observability.timing_log import TimingLog
from pinnpoint_service.observability.timing_log import routes as timings
from pinnpoint_service.protocols import open_inference, umbridge
from pinnpoint_service.runtime.lifecycle import Lifecycle
from pinnpoint_service.settings import Settings, read_settings


def create_app(settings: Settings | None = None) -> FastAPI:
    settings = settings or read_settings()
    catalog = Catalog(settings.models, load_systems(settings.systems), settings.device)
    gateway = Gateway(catalog, settings)
    timing_log = TimingLog(settings.database, settings.retention_days, settings.timing_buffer)
    metrics, access_log = Metrics(catalog, timing_log, gateway.queues), AccessLog(settings)
    lifecycle = Lifecycle(settings, gateway, timing_log, metrics, access_log)

    app = FastAPI(
        # FastAPI's own route would write the document on the event loop.
        openapi_url=None,
        lifespan=lifecycle.running,
        exception_handlers=HANDLERS,
        # A redirect names the path as the service sees it, which is wrong behind a proxy's prefix.
        redirect_slashes=False,
        # It would export query strings and the text of exceptions, which hold users' designs.
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.settings, app.state.gateway, app.state.lifecycle = settings, gateway, lifecycle
    app.state.timing_log, app.state.metrics = timing_log, metrics
    app.openapi = openapi.Document(app, catalog, needs_key=bool(settings.api_keys))  # type: ignore[method-assign]

    # Routes are tried in this order, so those that predict come first. Matching an included router
    # takes about as long as a row, so theirs are the app's own.
    trajectory.add_routes(app.router, gateway)
    app.router.routes += [*umbridge.router.routes, *open_inference.inference_router.routes]
    app.include_router(timings.router, responses=documented(422, 503))
    for module in (model_cards, exports, files, probes, open_inference, openapi, explorer):
        app.include_router(module.router)
    analyses.add_routes(app.router, gateway)
    files.add_signal_routes(app.router, gateway)

    # The last that is added is the first that a request meets.
    app.add_middleware(Door, settings)
    app.add_middleware(Refusals, (umbridge.INTERFACE, open_inference.INTERFACE, trajectory.INTERFACE))
    app.add_middleware(Recorder, timing_log, metrics, access_log)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=["*"],
        )
    return app
