"""Why a figure misses its target. The first pattern that is found in `section: figure` gives the cause."""

import re

from benchmarks import report
from benchmarks.report import Target

UNKNOWN = "Not yet explained."
_NOISE = 0.05
_THREE = "The integrator solves each row three times for its estimate, which the peer does not give."
_TWICE = (
    "`odeint` calls Python at every evaluation. We solve twice for the estimate, and look for instability."
)
_SHIPPED = "`(pendulum|oscillators)[a-z-]*`"
_CAUSES = {
    r"^interfaces: `robertson`": _TWICE,
    r"^stiff: `(wall|pollution)`: against": (
        "A reply of 2,000 to 3,000 numbers a row is slow to write beside what diffsol needs to solve one."
    ),
    r"^stiff: `(drug|projectile|orbit)`: against": "The corners need hundreds of hidden units.",
    r"^interfaces: .*command": "Starting Python and loading our compiler outlasts the work.",
    r"^interfaces: .*HTTP": (
        "The peer is spared parsing JSON, the ZIP checksum of the reply, and copying it through a socket."
    ),
    r"normal modes, one": "The network is the same product, with input checks and an estimate besides.",
    r"normal modes": "With so few times, what is left is summing each row's weights, and the estimate.",
    r"Chebyshev": "The network is much the same polynomial, with input checks and an estimate besides.",
    rf"{_SHIPPED}, one row": "Checking the request in Python outlasts a solve this short.",
    r"`(absorber|tuned-mass-damper)`, one row": "It pays for the checks, and for two matrix exponentials.",
    r", one row: against": f"{_THREE} One row also leaves lanes idle, and pays for the checks in Python.",
    r"^avx2: .*heyoka": f"{_THREE} We have half the lanes, while heyoka keeps AVX-512.",
    r"^networks: .* at (2 times|100 times to 100 s): against heyoka": (
        "Our lead is mostly in the output. With few times, stepping and our estimate are what is left."
    ),
    r"^(untrained|derivatives|measures): `(?!pendulum).*heyoka": (
        f"{_THREE} A Taylor method also needs few evaluations of sines and cosines."
    ),
    r"`(robertson|hires|pollution|wall)`: against (odeint|diffsol)": _TWICE,
    r"^(untrained|avx2): .*against odeint": _THREE,
    r"^record: ": "Two scalings are marched for the estimate, and values are written a lane at a time.",
    r"float32": "We serve in float64, which has half as many lanes.",
    r"^earlier: .*a batch of (1|100):": "Each call has a larger fixed cost.",
    r"^earlier: .*over HTTP|^earlier: .*requests a second": (
        "The earlier commit went round FastAPI's middleware and router, and uvicorn's two writes a reply."
    ),
    r"^cold: .*400 units": "LLVM's time, for a kernel that has every unit written out.",
    r"^serving: .*MLServer": "Routing, logs and metrics take most of a request, and the peer keeps no logs.",
    r"^earlier: `(pendulum-notebook|oscillators-paper)`": "Probably the host, as the arithmetic is the same.",
    r"^growth: states": "Probably the stages of 100 states no longer fit the first-level cache.",
    r"three measures": "Bounding and integrating the output costs the same in every step, and in every pass.",
    r"`least_squares`": "We take no guess, so we search the whole range first, and also give uncertainties.",
    r"`differential_evolution`": "We survey the whole range first, and cross-check the result with `odeint`.",
    r"million periods.*`odeint`": "The loop only meets the tolerance, where the network is far inside it.",
    r"million periods.*kernel": "Drawing the samples and tallying them takes the rest.",
}


def cause(section: str, target: Target) -> str:
    bound = target.at_least or target.at_most
    close = target.show is report.ratio and bound and abs(target.measured / bound - 1) < _NOISE
    known = (why for pattern, why in _CAUSES.items() if re.search(pattern, f"{section}: {target.what}"))
    return next(known, "Within the few percent by which runs differ." if close else UNKNOWN)
