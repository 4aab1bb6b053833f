"""A model's usual race, which several sections share: 100 times over its span, against the peers that can."""

from benchmarks.peers import Peer
from benchmarks.peers.closed_form import CHEBYSHEV, MODES, SHARED_MODES
from benchmarks.peers.heyoka_batch import HEYOKA
from benchmarks.peers.scipy_odeint import ODEINT
from benchmarks.peers.stiff import DIFFSOL
from benchmarks.problem import STIFF
from benchmarks.race import Race
from benchmarks.sections import Session

ROWS, STIFF_ROWS = 10_000, 100
TAILORED = {"pendulum-length": [CHEBYSHEV], "oscillators": [MODES], "oscillators-plane-wave": [SHARED_MODES]}


def usual_rows(name: str) -> int:
    return STIFF_ROWS if name in STIFF else ROWS


def usual_race(session: Session, name: str, *if_smooth: Peer) -> Race:
    """Against a loop over `odeint`, heyoka or diffsol if it applies, and `if_smooth` if nothing switches."""
    model, stiff = session.load(name), name in STIFF
    problem = session.problem(model, 256 if stiff else ROWS)
    if stiff or model.system.signals:
        return Race(model, problem, session.peers(ODEINT, *[DIFFSOL] * stiff), 64)
    if problem.written.smooth:
        return Race(
            model, problem, session.peers(HEYOKA, ODEINT, *if_smooth), ROWS if model.checkpoint else 1000
        )
    peers = session.peers(HEYOKA, ODEINT) if problem.written.piecewise else session.peers(ODEINT)
    return Race(model, problem, peers, 128)
