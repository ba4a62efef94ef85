"""A server's settings: its models, their options and access control."""

import ipaddress
import os
import re
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError, field_validator

from srtop import storage
from srtop.arguments import to_tuple
from srtop.errors import SrtopError

TOKEN_VARIABLE = "SRTOP_TOKEN"

_HOST_NAME = re.compile(r"[\w.:-]+")
_NAMED_LOCATION = re.compile(r"([\w.-]+)=(.+)")


class ServerSettings(BaseModel):
    """The options of `srtop serve`, which are also the `args` of a Serve config."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    models: dict[str, str] = Field(min_length=1)
    """Locations by name, or `[NAME=]DIR` strings. The first serves requests that name none."""
    device: str | None = None
    threads: int = Field(1, ge=1)
    """CPU threads of each replica."""
    beam: int | None = Field(None, ge=1)
    threshold: float | None = Field(None, ge=0, le=1)
    token: SecretStr = Field(default_factory=lambda: SecretStr(os.environ.get(TOKEN_VARIABLE, "")))
    no_token: bool = False
    """Whether an address other than loopback may be served without a token."""
    allowed_hosts: tuple[str, ...] = ()
    """The names that `Host` and `Origin` may have beside local ones. `*` allows all."""
    request_timeout: int = Field(60, ge=1)
    """The seconds after which a request is cancelled."""
    idle_timeout: int = Field(30, ge=1)
    """The seconds after which `srtop serve` closes a connection that sends no request."""
    request_log: str | None = None
    """A directory or an S3 URI that receives the utterances and their parses."""

    @classmethod
    def from_options(cls, **options: Any) -> Self:
        """Validate `options`, and raise `SrtopError` for the first invalid one."""
        try:
            return cls(**options)
        except ValidationError as error:
            first_error = error.errors()[0]
            raise SrtopError(f"{first_error['loc'][0]}: {first_error['msg']}.") from None

    @field_validator("allowed_hosts", mode="before")
    @classmethod
    def _parse_allowed_hosts(cls, hosts: Any) -> list[str]:
        names = [parse_host_name(str(host)) for host in to_tuple(hosts or ())]
        if not all(name == "*" or _HOST_NAME.fullmatch(name) for name in names):
            raise ValueError("each must be a host name such as nlu.example.com, or *")
        return names

    @field_validator("request_log", mode="before")
    @classmethod
    def _resolve_request_log(cls, location: object) -> object:
        return (
            storage.resolve_path(location) if isinstance(location, str | os.PathLike) else location
        )

    @field_validator("models", mode="before")
    @classmethod
    def _parse_model_arguments(cls, models: object) -> object:
        if isinstance(models, str | os.PathLike):
            models = [models]
        if isinstance(models, dict):
            return {name: str(location) for name, location in models.items()}
        if not isinstance(models, list | tuple):
            return models
        locations: dict[str, str] = {}
        for model in map(str, models):
            match = _NAMED_LOCATION.fullmatch(model)
            location = storage.resolve_path(match[2] if match else model)
            name = match[1] if match else os.path.basename(location)
            if name in locations:
                raise SrtopError(
                    f"Two models are named {name}. Specify distinct names, as NAME=DIR."
                )
            locations[name] = location
        return locations

    def check_exposure(self, host: str) -> None:
        """Raise if `host` is not loopback, unless `token` or `no_token` is set."""
        if not (self.token or self.no_token or is_loopback(host)):
            raise SrtopError(
                f"Other machines can reach {host!r}, and no token is set. Set {TOKEN_VARIABLE}, or "
                "allow unauthenticated access with --no-token (`no_token: true` in a Serve config)."
            )


def parse_host_name(value: str) -> str:
    """Return the lowercase host name in a `Host` or `Origin` value, or "" if it is malformed.

    >>> [parse_host_name(value) for value in ("[::1]:8000", "https://Example.com", "[")]
    ['::1', 'example.com', '']
    """
    try:
        return urlsplit(value if "://" in value else f"//{value}").hostname or ""
    except ValueError:
        return ""


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
