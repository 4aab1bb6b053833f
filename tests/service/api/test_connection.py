"""HTTP as clients speak it: nothing that they send is lost, and each can read the reply."""

import http.client
import json
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.deployment.programs import program
from tests.service.api.support import PENDULUM, begin_post, connect, metric, read_reply, released_from_rest
from tests.service.servers import eventually


def request(points, extra=""):
    return f"GET {PENDULUM}?b=0&points={points} HTTP/1.1\r\nHost: localhost\r\n{extra}\r\n".encode()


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
    head = (
        f"POST {PENDULUM} HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: {len(body)}"
    )
    with connect(server) as connection, connection.makefile("rb") as stream:
        connection.sendall(f"{head}\r\n\r\n".encode())
        assert stream.readline() + stream.readline() == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(body)
        assert_next_reply_has(5, stream)


CALL = {"name": "pendulum", "config": {"vary": ["L"], "t": [1]}, "input": [[2.5]], "inWrt": 0, "outWrt": 0}
TENSORS = {"inputs": [{"name": "L", "shape": [1], "datatype": "FP64", "data": [2.5]}], "parameters": {"t": 1}}
POSTS = {
    PENDULUM: {"L": 2.5, "t": [1]},
    "/v1/oscillators/trajectory": {"k2": [5.0] * 20_000, "t": [1]},
    **dict.fromkeys(["/ModelInfo", "/InputSizes", "/OutputSizes", "/Evaluate"], CALL),
    "/Gradient": CALL | {"sens": [1]},
    "/ApplyJacobian": CALL | {"vec": [1]},
    "/v2/models/pendulum/infer": TENSORS | {"id": "x"},
    "/v2/models/pendulum/versions/latest/infer": TENSORS | {"id": "x"},
    "/v2/repository/index": {"ready": True},
    "/v1/pendulum/study": {"L": {"uniform": [1, 2]}, "outputs": ["theta.min"], "samples": 64},
    "/v1/pendulum/fit": {"t": [0, 0.2, 0.4, 0.6], "measured": {"theta": [1, 0.85, 0.4, -0.1]}, "vary": ["L"]},
    "/v1/pendulum/optimize": {"vary": {"L": [1, 2]}, "minimize": "theta.min"},
    **dict.fromkeys(["/v1/pendulum/columns", "/v1/pendulum/measurements"], "t,theta\n0,1\n1,2\n2,1\n"),
}
BODIES = {path: body if isinstance(body, str) else json.dumps(body) for path, body in POSTS.items()}


def with_curl(urls_and_files):
    command = [program("curl"), "--silent", "--fail", "--noproxy", "*", "--http2", "--data-binary"]
    return [subprocess.check_output([*command, f"@{file}", url]) for url, file in urls_and_files]


def with_java(urls_and_files):
    arguments = [str(part) for pair in urls_and_files for part in pair]
    source = Path(__file__).with_name("Post.java")
    return subprocess.check_output([program("java"), source, *arguments]).splitlines()


@pytest.mark.parametrize("post", [with_curl, with_java])
def test_a_client_that_offers_http2_has_its_body_read_on_every_post_route(server, client, tmp_path, post):
    def untimed(text):
        def without_timings(pairs):
            return {name: value for name, value in pairs if not name.startswith("timings_ms")}

        return json.loads(text, object_pairs_hook=without_timings)

    paths = client.get("/openapi.json").json()["paths"]
    names = {"name": "pendulum", "system": "pendulum", "version": "latest"}
    documented = {
        path.format(**names).replace("oscillators", "pendulum") for path in paths if "post" in paths[path]
    }
    assert documented - set(POSTS) == set()
    files = [tmp_path / f"{index}.json" for index in range(len(POSTS))]
    for file, body in zip(files, BODIES.values(), strict=True):
        file.write_text(body)
    replies = list(map(untimed, post(list(zip([server.url + path for path in POSTS], files, strict=True)))))
    assert replies[0]["theta"] == pytest.approx([-0.284852], abs=1e-6)
    assert replies == [untimed(client.post(path, content=body).text) for path, body in BODIES.items()]


@pytest.mark.parametrize("piece", [1, 10_000])
def test_offers_of_an_upgrade_are_declined_however_the_bytes_arrive(server, piece):
    def offer(protocol, connection, framing, body):
        head = f"POST {PENDULUM} HTTP/1.1\r\nHost: localhost\r\nConnection: {connection}\r\n"
        return f"{head}Upgrade: {protocol}\r\n{framing}\r\n\r\n{body}".encode()

    body = '{"b": 0, "points": %d}'
    sent = (
        offer("h2c", "Upgrade", "Content-Length: 21", body % 3)
        + request(4, "Connection: Upgrade\r\nUpgrade: websocket\r\n")
        + offer("h2c", "Upgrade", "Transfer-Encoding: chunked", f"15\r\n{body % 5}\r\n0\r\n\r\n")
        + offer("TLS/1.2", "Upgrade, close", "Content-Length: 21", body % 6)
    )
    with connect(server) as connection, connection.makefile("rb") as stream:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for start in range(0, len(sent), piece):
            connection.sendall(sent[start : start + piece])
        for points in (3, 4, 5, 6):
            assert_next_reply_has(points, stream)
        assert stream.read() == b""


@pytest.mark.parametrize("line", ["CONNECT localhost:1", f"GET {PENDULUM}?L=1, 2"])
def test_what_is_not_a_request_for_a_path_is_refused_in_the_usual_shape(server, line):
    with connect(server) as connection:
        connection.sendall(f"{line} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        status, reply = read_reply(connection)
    assert (status, reply["error"]["code"]) == (400, "bad_request")


def test_a_body_shorter_than_declared_is_never_answered(server, client):
    before = metric(client, "pinnpoint_requests_total", status="499")
    with begin_post(server, PENDULUM, 100, b"L\n1\n2\n") as connection:
        connection.shutdown(socket.SHUT_WR)
        assert connection.recv(100) == b""
    eventually(lambda: metric(client, "pinnpoint_requests_total", status="499") == before + 1)


def test_a_streamed_reply_reaches_an_http_1_0_client_with_its_length_and_no_chunks(server):
    with connect(server) as connection, connection.makefile("rb") as stream:
        connection.sendall(f"GET {PENDULUM}?b=0&points=600000 HTTP/1.0\r\n\r\n".encode())
        assert_next_reply_has(600_000, stream)
        assert stream.read() == b""


@pytest.mark.parametrize("points", [5, 3_000_000])
def test_head_gives_the_headers_of_get(client, points):
    head, get = (client.request(name, f"{PENDULUM}?points={points}&format=npz") for name in ("HEAD", "GET"))
    assert (head.status_code, head.content) == (200, b"")
    for name in ("Content-Type", "Content-Length", "Pinnpoint-Model", "Vary"):
        assert head.headers.get(name) == get.headers.get(name)
    assert client.head("/health/ready").status_code == 200
    assert client.head("/v1/nothing/trajectory").status_code == 404
