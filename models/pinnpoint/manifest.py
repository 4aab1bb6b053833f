"""What a checkpoint says about itself."""

from typing import Any, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from pinnpoint.domain import Domain
from pinnpoint.fingerprint import Fingerprint
from pinnpoint.system import NAME_PATTERN

FORMAT = 1


class MeasuredError(BaseModel):
    """The network's own relative error against the reference, on rows that training never saw."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    rows: int
    horizon: str = Field(description="How far the rows were followed.")
    median: float
    percentile_99: float
    worst: float = Field(description="Among the rows whose estimate is within the tolerance.")
    coverage: float = Field(description="The share of rows whose error is within their estimate.")
    solved_by_odeint: float = Field(description="The share of rows whose estimate is over the tolerance.")


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format: Literal[1] = 1
    name: str = Field(pattern=f"^{NAME_PATTERN}$")
    published: AwareDatetime
    summary: str
    system: str
    fingerprint: Fingerprint
    architecture: dict[str, Any]
    """`kind` names a module of `pinnpoint.networks`, which reads the rest."""
    domain: Domain
    tolerance: float = Field(gt=0)
    scale_floor: float = Field(0, ge=0)
    """The least scale that errors are relative to."""
    recipe: dict[str, Any]
    seed: int
    libraries: dict[str, str]
    training_seconds: float
    error: MeasuredError | None
    """Absent only while a network is being validated."""
    weights_sha256: str = Field(pattern="^[0-9a-f]{64}$")

    @property
    def version(self) -> str:
        return f"{self.published:%Y%m%d.%H%M%S}-{self.weights_sha256[:10]}"

    @property
    def reference(self) -> str:
        return f"{self.name}@{self.version}"
