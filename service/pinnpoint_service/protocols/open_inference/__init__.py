"""The Open Inference Protocol of KServe and Triton, with binary tensors, under /v2."""

from pinnpoint_service.protocols.open_inference.routes import (
    INTERFACE,
    error_response,
    owns,
    predicts,
    router,
)

__all__ = ["INTERFACE", "error_response", "owns", "predicts", "router"]
