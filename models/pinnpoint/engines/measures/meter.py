"""Takes an output's polynomials, piece by piece, and gives its measures without writing a trajectory.

A piece is cut at the roots of its derivative, and the gauges see the points that this leaves. Where only
the heights of the extremes are wanted, a piece is cut only if it may exceed them.
"""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pinnpoint.codegen.dual import Dual, Duals, slope_of, value_of
from pinnpoint.codegen.graph import horner, largest
from pinnpoint.codegen.program import Memory, Program
from pinnpoint.engines.batch import Batch, Block, Numbers
from pinnpoint.engines.measures import gauges
from pinnpoint.engines.measures.gauges import RESOLUTION, Point, Reading, Record
from pinnpoint.engines.measures.plan import Gauge
from pinnpoint.engines.measures.polynomial import (
    LAST_NEWTON_STEP,
    bernstein,
    derivative,
    end_slope,
    means,
    most_roots,
    restricted,
    root,
)
from pinnpoint.requests.measures import KINDS, MOST_MEASURES, TIMES

_PARTS = 64
"""Of a piece that may turn more than once. What could hide within one is below `RESOLUTION`."""
_ROUNDING, _LAST_STEP_TO_A_HEIGHT = 1e-13, 1e-4
_SLOPE_ERROR = 6.0
"""A slope's error over the steepest slope is at most this many times the value's over its range."""


class _Piece:
    """The part from u = a to b counts. At a `corner` it does not go on smoothly from the piece before."""

    def __init__(self, k: Program, numbers: Sequence[Any], t_start: Any, t_last: Any) -> None:
        self.c, (t, h, before, after, corner) = list(numbers[:-5]), map(value_of, numbers[-5:])
        self.t, self.h, self.corner = t, h, corner > 0
        self.a = k.where(t < t_start, (t_start - t) / h, 0.0)
        self.b = k.where(t + h > t_last, (t_last - t) / h, 1.0)
        # The request's own two times do not move with the parameter.
        self.delays = k.where(t > t_start, before, 0.0), k.where(t + h < t_last, after, 0.0)


class Meter:
    """Takes a `Plan`'s arguments and then `t_start`. The batch's outputs are the plan's channels, its last
    time is the end, and its values are (measures, rows). An engine writes, for each block,

        for _ in meter.rounds(): march, and call `take` for each channel of each piece
        meter.write(...)

    With `jumps`, a piece need not start where the last one ended. It has room for this many `channels`.
    """

    def __init__(
        self, batch: Batch, degree: int, derivative: bool, jumps: bool = False, channels: int = MOST_MEASURES
    ) -> None:
        self._batch, self._derivative, self._jumps = batch, derivative, jumps
        self._k = k = batch.program
        self._plan, self._measures = k.array("plan"), k.array("measures", "integer")
        self.t_start, self._t_last = k.argument("t_start", "real"), batch.times[batch.points - 1]
        self.span = self._t_last - self.t_start
        self._channel = k.variable(kind="integer", varying=False)
        self._fields = [f"number {i}" for i in range(degree + 6)]
        self._part, self._point = Numbers(k, degree + 2, derivative), k.scratch(4)
        records = functools.partial(Record, k, derivative, channels, lambda: self._channel.value)
        self._seen = records(begun=0.0, final=0.0, sum=0.0, squares=0.0, slope=0.0, end=0.0, waiting=0.0)
        self._waiting = records(**dict.fromkeys(self._fields, 1.0))
        self._sizes = records(high=-math.inf, low=math.inf, steepest=0.0, sensitivity=0.0, quietest=math.inf)
        self._known = records(peak=0.0)
        self._highest, self._lowest = gauges.Extreme(k, records, 1.0), gauges.Extreme(k, records, -1.0)
        self._maxima, self._crossing = gauges.Maxima(k, records), gauges.Crossing(k, records)
        self._settling = gauges.Settling(k, records)
        with k.routine("visit a point"):
            self._visit()
        with k.routine("search the pieces"):
            self._search()

    def rounds(self) -> Iterator[None]:
        """A loop of one round, or two: a settling time needs the final value beforehand, and a swing that was
        judged while the output was still tiny must be judged again by its peak."""
        k, again = self._k, self._k.variable(kind="integer", varying=False)
        for _ in self._channels():
            self._known.reset()
            self._settling.band.reset()
        for number in k.range(2):
            for _ in self._channels():
                self._seen.reset()
                self._sizes.reset()
                self._waiting.reset()
                for gauge in (self._highest, self._lowest, self._maxima, self._crossing, self._settling):
                    gauge.record.reset()
            yield
            again.value = 0
            for _ in self._channels():
                k.call("search the pieces")
                with k.when(self._heights_only()):
                    self._highest.record.update(True, best=self._sizes["high"])
                    self._lowest.record.update(True, best=-self._sizes["low"])
                with self._if_planned(Gauge.MAXIMA):
                    self._maxima.close(self._t_last, self.span)
                with k.when(k.equal(number, 0)):
                    misjudged = self._sizes["quietest"] < RESOLUTION * self.peak()
                    self._known.update(misjudged, peak=self.peak())
                    with self._if_planned(Gauge.SETTLING):
                        self._find_band()
                    again.value = k.where(
                        k.any(misjudged) | (self._planned(Gauge.SETTLING) > 0), 1, again.value
                    )
            k.do("proceed", again.value > 0)

    def take(
        self,
        channel: Any,
        coefficients: Sequence[Any],
        t: Any,
        h: Any,
        present: Any,
        delays: Sequence[Any] = (0.0, 0.0),
    ) -> None:
        """The output from t to t + h, in powers of the share of h. For a derivative these are dual numbers,
        and `delays` are the derivatives of the times at its two ends, where those are switches."""
        k, seen, c = self._k, self._seen, list(map(value_of, coefficients))
        self._channel.value = channel
        present &= (t + h > self.t_start) & (t < self._t_last)
        cut = (t < self.t_start) | (t + h >= self._t_last * (1 - 1e-14))
        matters, corner = k.variable(k.where(cut, 1.0, 0.0)), k.variable(0.0)
        with k.when(self._heights_only()), self._if_planned(Gauge.TURNS):
            matters.value = k.where(self._may_exceed(c, present & ~cut), 1.0, matters.value)
        with k.when(k.logical_not(self._heights_only())):
            matters.value = k.where(t <= self.t_start * (1 + 1e-14), 1.0, matters.value)
            self._watch(coefficients, h, present, matters, corner)
        held, numbers = present & (matters.value > 0), [*coefficients, t, h, *delays, corner.value]
        with self._if_planned(Gauge.AVERAGES):
            self._integrate(numbers, present, cut)
        # Those that matter wait until a lane has a second, so that one search serves many lanes.
        with k.when(k.any(held & (seen["waiting"] > 0))):
            k.call("search the pieces")
        with k.when(k.any(held)):
            self._waiting.update(held, **dict(zip(self._fields, numbers, strict=True)))
            seen.update(held, waiting=1.0)

    def readings(self) -> Iterator[tuple[Any, Any, Any, Reading]]:
        """A loop over the measures: each one's index, its output, whether it is a time, and its reading."""
        k, found = self._k, Numbers(self._k, 4, self._derivative)
        for index in k.range(self._measures[0]):
            self._channel.value, kind = self._measures[2 * index + 1], self._measures[2 * index + 2]
            for number, name in enumerate(KINDS):
                with k.when(k.equal(kind, number)):
                    found.store(list(vars(self._reading(name)).values()))
            value, *rest = found.load()
            reading = Reading(slope_of(value) if self._derivative else value, *map(value_of, rest))
            yield index, self._batch.output(self._channel.value), kind >= len(KINDS) - len(TIMES), reading

    def usual_delay(self, reading: Reading) -> Any:
        """What the error of a time's derivative is relative to, since the derivative itself may be 0."""
        usual = reading.share * self._sizes["sensitivity"] / (self._sizes["steepest"] + 1e-300)
        return self._k.maximum(abs(reading.value), usual + 1e-300)

    def write(self, block: Block, error_of: Callable[..., Any], scale_of: Callable[..., Any]) -> None:
        """Writes the measures and their estimate, given each output's relative error and its scale. For a
        derivative, the estimate is the factor by which the measures magnify the error of the output's."""
        k, worst = self._k, self._k.variable(1.0 if self._derivative else 0.0)
        for index, output, is_time, reading in self.readings():
            self._batch.values.scatter(self._batch.place(index, block.columns), reading.value, block.live)
            if self._derivative:
                found = self._sizes["sensitivity"] * reading.gain / self.usual_delay(reading)
            else:
                relative, scale = error_of(output), scale_of(output)
                found = k.where(is_time, relative * scale * reading.gain / self.span, 0.0)
                found = k.where(reading.margin > relative * scale, k.maximum(relative, found), math.inf)
            worst.value = k.maximum(worst.value, k.where(found >= 0, found, math.inf))
        block.estimate = worst.value

    def _watch(
        self, coefficients: Sequence[Any], h: Any, present: Any, matters: Memory, corners: Memory
    ) -> None:
        """Nothing happens in most pieces: the output goes on as it went, and passes no level."""
        k, seen, c = self._k, self._seen, list(map(value_of, coefficients))
        start, (slope, monotone), end = c[1], end_slope(k, c), sum(c[:0:-1]) + c[0]
        self._sizes.update(present, steepest=k.maximum(abs(start) / h, self._sizes["steepest"]))
        if self._derivative:
            most = k.maximum(abs(slope_of(coefficients[0])), self._sizes["sensitivity"])
            self._sizes.update(present, sensitivity=most)
        corner = True if self._jumps else ~(seen["slope"] * start > 0)
        corners.value = k.where(corner, 1.0, 0.0)
        with self._if_planned(Gauge.TURNS):
            matters.value = k.where(~monotone | corner, 1.0, matters.value)
        for gauge, levels in ((Gauge.CROSSING, self._level), (Gauge.SETTLING, self._settling.edges)):
            with self._if_planned(gauge):
                for level in levels():
                    matters.value = k.where((end - level) * (seen["end"] - level) <= 0, 1.0, matters.value)
        seen.update(present, slope=slope, end=end)

    def _may_exceed(self, c: Sequence[Any], whole: Any) -> Any:
        """Raises the heights so far to a `whole` piece's ends, and sets its Bernstein bounds against them."""
        k, sizes, (start, *inner, end) = self._k, self._sizes, bernstein(c)
        high, low = (
            k.maximum(k.maximum(start, end), sizes["high"]),
            k.minimum(k.minimum(start, end), sizes["low"]),
        )
        sizes.update(whole, high=high, low=low)
        peak, signed = k.maximum(high, -low), self._planned(Gauge.SIGNED) > 0
        # A piece is searched within rounding of them too, so that it is all the same when the others are.
        top, bottom = (
            largest(k, inner) + _ROUNDING * peak,
            functools.reduce(k.minimum, inner) - _ROUNDING * peak,
        )
        return (top > k.where(signed, high, peak)) | (bottom < k.where(signed, low, -peak))

    def _piece(self) -> "_Piece":
        return _Piece(self._k, list(map(self._waiting.dual, self._fields)), self.t_start, self._t_last)

    def _search(self) -> None:
        k, piece, present = self._k, self._piece(), self._seen["waiting"] > 0
        self._seen.update(True, waiting=0.0)
        starts = present & (piece.corner | (self._seen["begun"] < 1) | self._heights_only())
        with k.when(k.any(starts)):
            self._call_visit(starts, piece.a, piece.a, piece.delays[0])
        last = k.variable(piece.a)
        with self._if_planned(Gauge.TURNS):
            self._visit_turns(piece.h, present, last, piece.b)
        self._call_visit(present, last.value, piece.b, piece.delays[1])

    def _visit_turns(self, h: Any, present: Any, last: Any, b: Any) -> None:
        k, c, a = self._k, self._piece().c, last.value
        slopes = derivative(list(map(value_of, c)))
        least = k.where(self._heights_only(), RESOLUTION * abs(value_of(c[0])), self._least_swing())
        tangled = present & (most_roots(k, slopes) > 1) & (sum(map(abs, slopes)) > 0.01 * least)
        length, before = (b - a) * k.where(tangled, 1 / _PARTS, 1.0), k.variable(horner(slopes, a))
        for part in k.range(k.where(k.any(tangled), _PARTS, 1)):
            ends = a + length * k.real(part), a + length * k.real(part + 1)
            values = before.value, horner(slopes, ends[1])
            turns = (
                (tangled | (present & k.equal(part, 0))) & (values[0] * values[1] <= 0) & (abs(values[0]) > 0)
            )
            before.value = values[1]
            with k.when(k.any(turns)):
                # A height's error is the square of its place's.
                last_step = k.where(self._heights_only(), _LAST_STEP_TO_A_HEIGHT, LAST_NEWTON_STEP)
                u = root(k, slopes, ends, values, turns, last_step)
                delay = -h * horner(derivative(list(map(slope_of, c))), u) / horner(derivative(slopes), u)
                self._call_visit(turns, last.value, u, delay)
                last.value = k.where(turns, u, last.value)

    def _integrate(self, numbers: Sequence[Any], present: Any, cut: Any) -> None:
        """With Leibniz's terms for the ends that move."""
        k, seen = self._k, self._seen
        self._part.store([*numbers[:-5], numbers[-4]])
        with k.when(k.any(present & cut)):
            *c, h = self._part.load()
            piece = _Piece(k, [*c, numbers[-5], h, *numbers[-3:]], self.t_start, self._t_last)
            self._part.store([*restricted(c, piece.a, piece.b), (piece.b - piece.a) * h])
        (*c, h), delays = self._part.load(), _Piece(k, numbers, self.t_start, self._t_last).delays
        before, after = value_of(c[0]), sum(map(value_of, c[::-1]))
        for name, power, mean in zip(("sum", "squares"), (1, 2), means(c), strict=True):
            moved = Dual(k, 0.0, after**power * delays[1] - before**power * delays[0])
            seen.update(present, **{name: seen.dual(name) + mean * value_of(h) + moved})

    def _call_visit(self, present: Any, since: Any, u: Any, delay: Any) -> None:
        k, sizes = self._k, self._sizes
        with k.when(self._heights_only()):
            x = value_of(horner(self._piece().c, u))
            self._seen.update(present, begun=1.0, final=x)
            sizes.update(present, high=k.maximum(x, sizes["high"]), low=k.minimum(x, sizes["low"]))
        with k.when(k.logical_not(self._heights_only())):
            for i, value in enumerate((k.where(present, 1.0, 0.0), since, u, delay)):
                self._point[i] = value
            k.call("visit a point")

    def _heights_only(self) -> Any:
        """Whether it is all the same when the extremes are reached. A derivative is that of the first."""
        return False if self._derivative else self._planned(Gauge.TIMES) < 1

    def _visit(self) -> None:
        k, piece, sizes = self._k, self._piece(), self._sizes
        c, t, pace, powers = piece.c, piece.t, 1 / piece.h, list(map(value_of, piece.c))
        present, since, u = self._point[0] > 0, self._point[1], self._point[2]
        delay = self._point[3] if self._derivative else 0.0
        fixed, slope = horner(c, u), horner(derivative(powers), u) * pace
        x, value = fixed + Dual(k, 0.0, slope * delay), value_of(fixed)

        def passage(level: Any, wanted: Any) -> tuple[Any, Any]:
            c = self._piece().c
            shifted = [value_of(c[0] - level), *map(value_of, c[1:])]
            before, after = horner(shifted, since), value - value_of(level)
            at = root(k, shifted, (since, u), (before, after), wanted)
            rate, jumped = horner(derivative(shifted), at) * pace, k.equal(since, u)
            moved = (slope_of(level) - horner(list(map(slope_of, c)), at)) / rate
            within = before * k.where(after > 0, 1.0, -1.0) <= 1e-12 * self.peak()
            time = Dual(k, t + at * piece.h, k.where(jumped, delay, moved))
            return time, k.where(jumped, math.inf, k.where(within, abs(rate), 0.0))

        first = self._seen["begun"] < 1
        self._seen.update(present, begun=1.0, final=x)
        sizes.update(present, high=k.maximum(value, sizes["high"]), low=k.minimum(value, sizes["low"]))
        sizes.update(present, steepest=k.maximum(abs(slope), sizes["steepest"]))
        if self._derivative:
            sizes.update(present, sensitivity=k.maximum(abs(slope_of(fixed)), sizes["sensitivity"]))
        curvature = abs(horner(derivative(derivative(powers)), u)) * (pace * pace)
        time = Dual(k, t + u * piece.h, delay)
        point = Point(present, time, x, abs(slope), curvature, self._least_swing(), passage)
        for gauge, visit in (
            (Gauge.HIGHEST, self._highest.visit),
            (Gauge.LOWEST, self._lowest.visit),
            (Gauge.MAXIMA, self._maxima.visit),
            (Gauge.CROSSING, lambda p: self._crossing.visit(p, self._planned(Gauge.LEVEL), first, self.span)),
            (Gauge.SETTLING, self._settling.visit),
        ):
            with self._if_planned(gauge):
                if (judged := visit(point)) is not None:
                    sizes.update(judged, quietest=k.minimum(self.peak(), sizes["quietest"]))

    def _reading(self, kind: str) -> Reading:
        k, f, seen = self._k, Duals(self._k), self._seen
        match kind:
            case "max":
                return Reading(self._highest.height)
            case "min":
                return Reading(-self._lowest.height)
            case "final":
                return Reading(seen.dual("final"))
            case "mean":
                return Reading(seen.dual("sum") / self.span)
            case "rms":
                return Reading(f.sqrt(seen.dual("squares") / self.span))
            case "period":
                return self._by_swings(self._maxima.period(self._locate))
            case "crossing":
                return self._crossing.reading()
            case "settling_time":
                return self._settling.reading()
        high, low = (gauge.record for gauge in (self._highest, self._lowest))
        lead = k.where(high["t"] <= low["t"], 1.0, -1.0) * self._least_swing()
        above = high["best"] + lead >= low["best"]
        if kind == "peak":
            chosen = f.where(above, self._highest.height, self._lowest.height)
            return Reading(Dual(k, k.maximum(high["best"], low["best"]), slope_of(chosen)))
        pairs = zip(
            *(gauge.time(self._locate, self.t_start) for gauge in (self._highest, self._lowest)), strict=True
        )
        return self._by_swings(Reading(*(f.where(above, *pair) for pair in pairs)))

    def _by_swings(self, reading: Reading) -> Reading:
        """An error as large as the least swing could make one, or hide one."""
        reading.margin = self._k.where(self.peak() > 0, self._least_swing(), math.inf)
        return reading

    def _locate(self, slope: Any, curvature: Any) -> Any:
        """A corner or an end is as certain as its slope is steep, and a turn as it is sharp."""
        k, extent = self._k, self._sizes["high"] - self._sizes["low"]
        turning = _SLOPE_ERROR * self._sizes["steepest"] / (extent * curvature)
        return k.where(extent > 0, k.minimum(turning, 1 / slope), 0.0)

    def _level(self) -> list[Any]:
        return [self._planned(Gauge.LEVEL)]

    def _find_band(self) -> None:
        final = self._seen.dual("final")
        furthest = Duals(self._k).maximum(self._highest.height - final, self._lowest.height + final)
        self._settling.band.update(True, centre=final, radius=furthest * self._planned(Gauge.SHARE))

    def peak(self) -> Any:
        return abs(self._k.maximum(self._sizes["high"], -self._sizes["low"]))

    def _least_swing(self) -> Any:
        return RESOLUTION * self._k.maximum(self.peak(), self._known["peak"])

    def _channels(self) -> Iterator[None]:
        for channel, _ in self._batch.outputs():
            self._channel.value = channel
            yield

    def _planned(self, gauge: Gauge) -> Any:
        return self._plan[self._channel.value * len(Gauge) + int(gauge)]

    def _if_planned(self, gauge: Gauge) -> Any:
        return self._k.when(self._planned(gauge) > 0)
