"""Keeps web pages out of a service that has no keys.

A page of another site can have the browser send requests to this machine, and by pointing its own name at
127.0.0.1 (DNS rebinding) it can read the replies too. The first shows in `Sec-Fetch-Site` and `Origin`,
and the second in `Host`. A page can set none of these.
"""

import functools
import ipaddress
import re

from starlette.types import Scope

from pinnpoint import RequestError
from pinnpoint_service.observability.exchange import exchange_of
from pinnpoint_service.problem import Problem
from pinnpoint_service.settings import Settings

_PORT = re.compile(r":\d*$")


class Hosts:
    def __init__(self, settings: Settings) -> None:
        self._names, self._origins = settings.allowed_hosts, settings.cors_origins
        self._proxies = set(self._names) - {"localhost", settings.host.lower()}
        self._any_name = not self._names or "*" in self._names
        self._is_ours = functools.lru_cache(maxsize=64)(self._is_ours_uncached)

    def check(self, scope: Scope) -> None:
        headers = exchange_of(scope).headers
        host = headers.get(b"host", b"localhost")
        if not self._any_name and not self._is_ours(host):
            hint = "Use localhost, list the name in PINNPOINT_ALLOWED_HOSTS, or set PINNPOINT_API_KEYS."
            cause = RequestError("Host", "is not a name of this service", hint, host.decode("latin-1"))
            raise Problem.of(403, cause, "forbidden")
        site, origin = headers.get(b"sec-fetch-site"), headers.get(b"origin")
        if site is not None:
            follows_link = scope["method"] == "GET" and headers.get(b"sec-fetch-dest") == b"document"
            foreign = site not in (b"same-origin", b"none") and not follows_link
        else:
            # Browsers send that header only to localhost and over TLS. A proxy may have rewritten Host.
            foreign = origin is not None and not self._any_name and not self._is_own_origin(origin, host)
        if foreign and not {"*", (origin or b"").decode("latin-1")}.intersection(self._origins):
            hint = "List that site's origin in PINNPOINT_CORS_ORIGINS."
            raise Problem.of(
                403, RequestError("request", "comes from a page of another site", hint), "forbidden"
            )

    def _is_ours_uncached(self, host: bytes) -> bool:
        name = _name(host)
        if name == "localhost" or name.endswith(".localhost") or name in self._names:
            return True
        try:
            ipaddress.ip_address(name)  # No page can point an address elsewhere.
        except ValueError:
            return False
        return True

    def _is_own_origin(self, origin: bytes, host: bytes) -> bool:
        address = origin.partition(b"://")[2]
        return address == host or _name(address) in self._proxies


def _name(host: bytes) -> str:
    return _PORT.sub("", host.decode("latin-1")).strip("[]").removesuffix(".").lower()
