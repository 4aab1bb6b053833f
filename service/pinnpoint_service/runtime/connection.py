"""uvicorn's HTTP connection, mended where none of its three parsers does what docs/api.md promises.

That is an address of 65,535 bytes, and JSON for a 400, 414 or 431. zttp stops at 16 KiB, and no parser words
its refusals. httptools, the faster of the other two, drops the body of a request that offers an upgrade and
takes a head that never ends.
"""

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from pinnpoint.errors import LimitError, RequestError
from pinnpoint_service.api.errors import refusal
from pinnpoint_service.problem import Problem

ADDRESS_BYTES = 2**16 - 1
"""The most that the parser takes."""
HEAD_BYTES = 2**17


class Connection(HttpToolsProtocol):
    _head_bytes: int | None = 0
    """Of the request line and headers so far. None while the body is arriving."""
    url = b""

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        if self._head_bytes is not None:
            self._head_bytes += len(data)
        while data:
            try:
                self.parser.feed_data(data)
                data = b""
            except httptools.HttpParserUpgrade as upgrade:
                data = self._decline_upgrade() + data[upgrade.args[0] :]
            except httptools.HttpParserError:
                return self.send_400_response("")
        if (self._head_bytes or 0) > HEAD_BYTES:
            self.send_400_response("")
        return None

    def on_headers_complete(self) -> None:
        if self.parser.get_method() == b"CONNECT":
            raise httptools.HttpParserError("It asks for a tunnel, which cannot be declined like an upgrade.")
        if not self.parser.should_upgrade():
            self._head_bytes = None
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def _decline_upgrade(self) -> bytes:
        """The head again without its Upgrade, for a new parser, which will then read the body."""
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn does
        headers = [(name, value) for name, value in self.headers if name != b"upgrade"]
        return _head(b"%b %b HTTP/%b\r\n" % (method, self.url, version), headers)

    def send_400_response(self, msg: str) -> None:
        if len(self.url) > ADDRESS_BYTES:
            rule = f"is over the limit of {ADDRESS_BYTES:,} bytes"
            problem = Problem.of(414, LimitError("address", rule, "Send long lists in the body of a POST."))
        elif (self._head_bytes or 0) > HEAD_BYTES:
            rule = f"are over the limit of {HEAD_BYTES:,} bytes"
            problem = Problem.of(431, LimitError("headers", rule, "Send fewer or shorter ones."))
        else:
            hint = "Use http://, and percent-encode spaces and other special characters in the address."
            problem = Problem.of(400, RequestError("request", "is not valid HTTP", hint), "bad_request")
        response = refusal(problem)
        head = _head(STATUS_LINE[problem.status], [*response.raw_headers, (b"connection", b"close")])
        self.transport.write(head + response.body)
        self.transport.close()


def _head(first_line: bytes, headers: list[tuple[bytes, bytes]]) -> bytes:
    return b"%b%b\r\n" % (first_line, b"".join(b"%b: %b\r\n" % pair for pair in headers))
