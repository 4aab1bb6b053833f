"""A user's system, in units that are neither angles nor lengths, with markup in all of its texts."""

from pinnpoint import Coordinate, Parameter, System

MARKUP = '<img src="x"><a href="x">'

CIRCUIT = System(
    name="circuit",
    summary=f"A coil and a capacitor {MARKUP}",
    parameters=(
        Parameter("rate", f"1/s{MARKUP}", 300.0, 200, 400, summary=f"frequency {MARKUP}"),
        Parameter("q0", "C", 0.001),
    ),
    coordinates=(Coordinate("q", f"C{MARKUP}", velocity="i"),),
    acceleration=lambda q, rate: -(rate**2) * q,
    t_end=0.02,
)
