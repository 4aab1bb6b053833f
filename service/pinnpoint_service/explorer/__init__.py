"""The explorer: a page at `/` that is a client of the public routes, and nothing more."""

from pinnpoint_service.explorer.routes import router

__all__ = ["router"]
