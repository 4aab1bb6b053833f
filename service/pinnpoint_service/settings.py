"""What an operator can set. Each field is also the environment variable `PINNPOINT_<NAME>`."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from pinnpoint import Limits, PinnpointError
from pinnpoint.store.checkpoint import data_folder


class SettingError(PinnpointError):
    """A setting with which the service cannot start."""


def _default_database() -> str:
    return f"sqlite:///{data_folder() / 'timings.db'}"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="PINNPOINT_",
        env_ignore_empty=True,
        frozen=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
    )

    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8000, ge=0, le=65535)
    workers: int = Field(1, ge=1)
    threads: int | None = Field(None, ge=1)
    root_path: str = ""

    device: str = "auto"
    models: Path | None = None
    systems: Path | None = None
    refresh_seconds: float = Field(0.5, gt=0)

    database: str = Field(default_factory=_default_database, repr=False)
    retention_days: float | None = Field(None, gt=0)
    timing_buffer: int = Field(1_000_000, ge=1)

    api_keys: Annotated[tuple[SecretStr, ...], NoDecode] = ()
    allowed_hosts: Annotated[tuple[str, ...], NoDecode] = ()
    cors_origins: Annotated[tuple[str, ...], NoDecode] = ()

    max_body_bytes: int = Field(32 * 2**20, ge=1)
    max_values: int = Field(20_000_000, ge=1)
    max_periods: int = Field(5_000_000, ge=1)
    max_steps: int = Field(2_000_000_000, ge=1)
    max_solver_periods: int = Field(50_000, ge=0)
    max_solver_times: int = Field(1_000_000, ge=1)
    max_samples: int = Field(100_000_000, ge=1)
    max_analysis_seconds: float = Field(300, gt=0)
    analyses: int = Field(3, ge=1)
    large_requests: int = Field(2, ge=1)
    queue: int = Field(32, ge=0)
    client_timeout: float = Field(60, gt=0)

    drain_seconds: int = Field(1, ge=0)
    shutdown_seconds: int = Field(60, ge=1)

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["auto", "json", "text"] = "auto"
    access_log: bool = True

    @property
    def limits(self) -> Limits:
        return Limits(
            self.max_values,
            self.max_periods,
            self.max_solver_periods,
            self.max_steps,
            self.max_samples,
            self.max_analysis_seconds,
            self.max_solver_times,
        )

    @field_validator("api_keys", "allowed_hosts", "cors_origins", mode="before")
    @classmethod
    def _split(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        # A list of blanks is a mistake in a deployment script, and must not switch the keys off.
        if not (items := value.replace(",", " ").split()):
            raise ValueError("it lists nothing; give values separated by commas, or unset it")
        if value.lstrip().startswith("["):
            raise ValueError("give values separated by commas, without brackets or quotes")
        return items

    @field_validator("allowed_hosts")
    @classmethod
    def _check_hosts(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if not all(re.fullmatch(r"\*|[\w.-]+", name, re.ASCII) for name in names):
            raise ValueError("give names with no scheme or port, such as sim.example.org, or *")
        return tuple(name.lower().removesuffix(".") for name in names)

    @field_validator("cors_origins")
    @classmethod
    def _check_origins(cls, origins: tuple[str, ...]) -> tuple[str, ...]:
        if not all(re.fullmatch(r"\*|[a-z][a-z0-9+.-]*://[^/]+/?", origin) for origin in origins):
            raise ValueError("an origin is a scheme and a host, such as https://tools.example.org, or *")
        return tuple(origin.rstrip("/") for origin in origins)

    @field_validator("root_path")
    @classmethod
    def _normalise_prefix(cls, prefix: str) -> str:
        return f"/{prefix.strip('/')}".rstrip("/")

    @field_validator("log_level", "log_format", mode="before")
    @classmethod
    def _lower(cls, value: object) -> object:
        return value.lower() if isinstance(value, str) else value


def read_settings(**options: Any) -> Settings:
    """The environment, overridden by those options that are not None."""
    try:
        return Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        source = f"PINNPOINT_{name.upper()}" if options.get(name) is None else f"--{name}"
        cause = first["msg"].removeprefix("Value error, ")
        raise SettingError(f"{source} cannot be used: {cause[0].lower()}{cause[1:]}.") from None
