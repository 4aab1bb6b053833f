import http.client
import json
import math
import socket
import sys
from contextlib import closing

import psutil
import pytest

import pinnpoint
from pinnpoint.analyses import analyse
from pinnpoint.analyses.runs import Run
from pinnpoint_service.settings import Settings
from tests.service.api.support import (
    PENDULUM,
    begin_post,
    metric,
    padded,
    queued,
    read_reply,
    refusal,
    released_from_rest,
)
from tests.service.servers import eventually

PERIOD = math.tau / math.sqrt(9.81)
STIFF = "/v1/stiff/trajectory"
LARGE = {"points": 3_000_000, "format": "npz"}
LEVELS = [f"theta.crossing({level / 1000})" for level in range(1000)]


def in_chunks(body):
    return (body[start : start + 100_000] for start in range(0, len(body), 100_000))


def test_the_default_limits_admit_32_mib_and_20_million_values():
    assert Settings().max_body_bytes >= 32 * 2**20
    assert Settings().limits.values >= 20_000_000


@pytest.mark.parametrize("send", [bytes, in_chunks])
def test_a_body_is_answered_up_to_the_limit_and_refused_one_byte_past_it(strict, send):
    assert strict.post(f"{PENDULUM}?format=npz", content=send(padded(5_000_000))).status_code == 200
    error = refusal(strict.post(PENDULUM, content=send(padded(5_000_001))), 413)
    assert "5,000,000 bytes" in error["rule"]


def test_a_body_declared_too_large_is_refused_before_any_of_it_is_sent(strict_server):
    with begin_post(strict_server, PENDULUM, 10**12) as connection:
        assert read_reply(connection)[0] == 413


@pytest.mark.parametrize(
    ("allowed", "past", "field"),
    [
        ({"points": 4_000_000}, {"points": 4_000_001}, "points"),
        ({"points": 2_000_000, "gradient": ["L"]}, {"points": 2_000_001}, "points"),
        ({"L": [1] * 1000, "t": 998 * PERIOD, "b": 1, "tolerance": 1}, {"t": 1000 * PERIOD}, "t"),
        ({"L": [1] * 10, "t": 99 * PERIOD, "outputs": LEVELS}, {"L": [1] * 21}, "t"),
        ({"t": 98 * PERIOD, "verify": True}, {"t": 100 * PERIOD}, "verify"),
        ({"points": 50_000, "verify": True}, {"points": 50_001}, "verify"),
    ],
)
def test_work_is_done_up_to_each_limit_and_refused_just_past_it(strict, allowed, past, field):
    assert strict.post(f"{PENDULUM}?format=npz", json=allowed).status_code == 200
    error = refusal(strict.post(PENDULUM, json=allowed | past))
    assert (error["code"], error["field"]) == ("limit_exceeded", field)


@pytest.mark.parametrize(
    ("allowed", "past"),
    [({"x0": [2] * 2}, {"x0": [2] * 101}), ({"points": 25_000, "gradient": ["x0"]}, {"points": 25_001})],
)
def test_the_limits_on_odeint_also_hold_for_the_rows_that_the_integrator_leaves_it(strict, allowed, past):
    assert strict.post(STIFF, json=allowed).json()["solved_by_odeint"]
    error = refusal(strict.post(STIFF, json=allowed | past))
    assert (error["code"], error["field"]) == ("limit_exceeded", "tolerance")


def test_the_limit_on_odeints_times_holds_in_an_analysis(strict):
    t = [i / 50_000 for i in range(50_001)]
    fit = {"t": t, "measured": {"theta": t}, "vary": ["L"], "verify": True}
    assert "odeint at 50,001 times" in refusal(strict.post("/v1/pendulum/fit", json=fit))["message"]


def test_long_work_for_the_integrator_is_done_as_a_large_request_up_to_its_limit(strict_server, strict):
    fields = {"model": "pendulum@integrator", "b": 0, "t": [500]}
    many = fields | {"L": [1] * 400}
    reply = strict.post(PENDULUM, json=many).json()
    assert reply["theta"] == [pytest.approx(released_from_rest([500]), abs=1e-6)] * 400
    error = refusal(strict.post(PENDULUM, json=fields | {"L": [1] * 40_000}))
    assert (error["code"], "steps of the integrator" in error["rule"]) == ("limit_exceeded", True)
    with begin_post(strict_server, PENDULUM, 4_900_000, padded(100_000)):
        eventually(lambda: queued(strict, "large"))
        assert strict.post(PENDULUM, json=fields).is_success
        assert refusal(strict.post(PENDULUM, json=many), 503)["code"] == "overloaded"


def test_the_integrator_counts_its_measures_as_work(strict):
    fields = {"model": "pendulum@integrator", "b": 0, "t": [50], "L": [1] * 1000}
    assert strict.post(PENDULUM, json=fields | {"outputs": LEVELS[:2]}).is_success
    assert (
        "steps of the integrator" in refusal(strict.post(PENDULUM, json=fields | {"outputs": LEVELS}))["rule"]
    )


def test_a_study_of_many_measures_is_cut_into_batches_that_keep_the_limits(pendulum):
    fields = {"L": {"uniform": [0.9, 1]}, "t_end": 30, "samples": 2048, "outputs": LEVELS[:100]}
    assert analyse("study", Run(pendulum, pinnpoint.Limits(periods=20_000)), fields).samples == 2048


def test_a_signals_samples_count_as_work_for_odeint(strict):
    def pushed(samples):
        t = [i / samples for i in range(samples + 1)]
        return strict.post("/v1/pushed/trajectory", json={"push": {"t": t, "values": t}, "verify": True})

    assert pushed(300).json()["verification"]["x"][-1] == pytest.approx(1 / 2)
    assert "thin the signal" in refusal(pushed(340))["hint"]


@pytest.mark.skipif(sys.platform != "linux", reason="only glibc is asked to give pages back")
def test_refused_analyses_give_their_memory_back(strict_server, strict):
    def held():
        memory = psutil.Process(strict_server.process.pid).memory_info()
        return memory.rss - memory.shared

    def study():  # It is refused once its times have been laid out, in 32 MB.
        refusal(strict.post("/v1/pendulum/study", json={"L": {"uniform": [1, 2]}, "points": 4_000_000}))

    study()
    before = held()
    for _ in range(8):
        study()
    eventually(lambda: held() < before + 100e6, seconds=20)


def test_an_address_is_answered_up_to_its_limit_and_then_told_to_use_a_body(server):
    def get(size):
        with closing(http.client.HTTPConnection(server.url.removeprefix("http://"))) as connection:
            connection.request("GET", f"{PENDULUM}?L=1.".ljust(size, "0"))
            reply = connection.getresponse()
            return reply.status, reply.read().decode()

    assert get(65_535)[0] == 200
    status, text = get(65_536)
    assert status == 414
    assert "POST" in json.loads(text)["error"]["hint"]


def test_headers_that_never_end_are_refused(server):
    host, port = server.url.removeprefix("http://").split(":")
    with socket.create_connection((host, int(port)), timeout=60) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nX-Long: ".ljust(2**17 + 1, b"a"))
        assert read_reply(connection)[0] == 431


def test_a_reply_larger_than_any_memory_is_refused_rather_than_attempted(client):
    assert refusal(client.get(f"{PENDULUM}?points=1e15"))["code"] == "limit_exceeded"


def test_a_full_queue_refuses_only_its_own_size_and_a_stalled_upload_times_out(strict_server, strict):
    eventually(lambda: not queued(strict, "large"))
    with begin_post(strict_server, PENDULUM, 4_900_000, b'{"L": [1'.ljust(100_000)) as stalled:
        eventually(lambda: queued(strict, "large"))
        busy = strict.post(PENDULUM, json=LARGE)
        assert (refusal(busy, 503)["code"], busy.headers["Retry-After"]) == ("overloaded", "1")
        assert refusal(strict.post(PENDULUM, json={"points": 4_000_001}))["code"] == "limit_exceeded"
        assert strict.get(PENDULUM).is_success
        assert strict.get(PENDULUM, params={"points": 100_000}).is_success
        status, reply = read_reply(stalled)
    assert (status, reply["error"]["field"]) == (408, "body")
    assert strict.post(PENDULUM, json=LARGE).is_success


@pytest.mark.parametrize("hangs_up", [True, False])
def test_a_client_that_never_reads_its_reply_loses_its_slot(strict_server, strict, hangs_up):
    def abandoned():
        return metric(strict, "pinnpoint_requests_total", status="499")

    before, body = abandoned(), b'{"points": 3000000}'
    with begin_post(strict_server, PENDULUM, len(body), body) as connection:
        assert connection.recv(12) == b"HTTP/1.1 200"
        if hangs_up:
            connection.close()
        eventually(lambda: abandoned() == before + 1)
    assert strict.post(PENDULUM, json=LARGE).is_success


def test_a_large_request_leaves_its_slot_to_others_once_it_is_a_long_solve(strict_server, strict):
    # The reply is never read, so the request stays in its last queue for as long as the test looks.
    fields = {"x0": [2] * 26, "points": 49_000, "outputs": ["x", "v"], "format": "npz"}
    body = json.dumps(fields).encode()
    eventually(lambda: not queued(strict, "large"))
    with begin_post(strict_server, STIFF, len(body), body) as solving:
        eventually(lambda: queued(strict, "solver"))
        assert strict.post(PENDULUM, json=LARGE).is_success
        assert solving.recv(12) == b"HTTP/1.1 200"
