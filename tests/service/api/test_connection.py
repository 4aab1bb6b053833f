"""Small replies are held until the end of a turn of the event loop. None may be lost or reordered."""

import http.client
import json
import socket
from urllib.parse import urlsplit

import numpy as np
import pytest

from tests.service.api.support import PENDULUM, released_from_rest


def connect(server):
    address = urlsplit(server.url)
    return socket.create_connection((address.hostname, address.port), timeout=60)


def request(points, extra=""):
    return f"GET {PENDULUM}?b=0&points={points} HTTP/1.1\r\nHost: test\r\n{extra}\r\n".encode()


def assert_next_reply_has(points, stream):
    assert stream.readline() == b"HTTP/1.1 200 OK\r\n"
    reply = json.loads(stream.read(int(http.client.parse_headers(stream)["Content-Length"])))
    np.testing.assert_allclose(reply["theta"], released_from_rest(np.linspace(0, 1, points)), atol=1e-8)


def test_pipelined_replies_of_mixed_sizes_arrive_whole_and_in_order(server):
    sizes = np.random.default_rng(0).choice([2, 100, 800, 900, 5000, 50_000], 60).tolist()
    with connect(server) as connection, connection.makefile("rb") as stream:
        connection.sendall(b"".join(map(request, sizes)))
        for points in sizes:
            assert_next_reply_has(points, stream)


@pytest.mark.parametrize("extra", ["", "Connection: close\r\n"])
def test_client_that_stops_sending_still_gets_its_reply(server, extra):
    for _ in range(30):
        with connect(server) as connection, connection.makefile("rb") as stream:
            connection.sendall(request(5, extra))
            connection.shutdown(socket.SHUT_WR)
            assert_next_reply_has(5, stream)
            assert stream.read() == b""


def test_client_that_waits_for_leave_to_send_its_body_is_given_it(server):
    body = b'{"b": 0, "points": 5}'
    head = f"POST {PENDULUM} HTTP/1.1\r\nHost: test\r\nExpect: 100-continue\r\nContent-Length: {len(body)}"
    with connect(server) as connection, connection.makefile("rb") as stream:
        connection.sendall(f"{head}\r\n\r\n".encode())
        assert stream.readline() + stream.readline() == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(body)
        assert_next_reply_has(5, stream)
