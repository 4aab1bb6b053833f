import datetime
import io

import numpy as np
import openpyxl
import pytest

from pinnpoint import RequestError, State, System
from pinnpoint.equations.pendulum import PENDULUM
from pinnpoint.errors import StoppedError
from pinnpoint.formats.tables.measurements import read_measurement_file
from pinnpoint.threads import Stop

T, THETA = [22.5, 22.55, 22.55, 22.7], [0.5, 0.25, 0.24, -0.125]


def lines(form, scale=1.0, time_scale=1.0):
    return "".join(form.format(t=t * time_scale, x=x * scale) for t, x in zip(T, THETA, strict=True))


DEGREES = 180 / np.pi
READABLE = {
    "words": ("time, angle\n" + lines("{t}, {x}\n"), None),
    "tabs and spaces": ("Time (s)  Angle (rad)\tx y\r\n" + lines("{t}\t{x}\t1\t2\r\n"), None),
    "a program's prefix": (
        '"VideoAnalysis: Time (s)","VideoAnalysis: θ (°)"\n' + lines("{t},{x}\n", DEGREES),
        None,
    ),
    "decimal commas": ("t;theta\n" + lines("{t};{x}\n").replace(".", ","), None),
    "comments": ("# run 3\n# t theta\n" + lines("{t} {x}\n% note\n"), None),
    "a line of units": ("Swing 3\nt,theta\nms,deg\n" + lines("{t},{x}\n", DEGREES, 1000), None),
    "suffixes": ("theta_deg,t/ms\n" + lines("{x},{t}\n", DEGREES, 1000), None),
    "an index and a label": (",t,theta,note\n" + lines("0,{t},{x},=1+1\n"), None),
    "no header": (lines("{t} {x} 9\n"), "t,theta"),
    "other names": ("X,Y,X',Y'\n" + lines("{t},{x},0.1,0.1\n"), ["t", "theta"]),
    "units from other names": ("n,X (ms),Y (deg)\n" + lines("1,{t},{x}\n", DEGREES, 1000), "-,t,theta"),
    "a title's unit, settled": ("Angles in degrees\n" + lines("{t},{x}\n", DEGREES), "t,theta (deg)"),
}


@pytest.mark.parametrize(("text", "columns"), READABLE.values(), ids=READABLE)
def test_a_file_reads_as_people_save_it(text, columns):
    found = read_measurement_file(text.encode(), PENDULUM, columns)
    assert found == {"t": pytest.approx(T), "measured": {"theta": pytest.approx(THETA)}}


def test_a_workbook_has_gaps_several_outputs_and_deviations():
    header = ["t", "theta (rad)", "omega", "theta error (deg)"]
    file = workbook([header, [0, None, 1, 1], [1, 0.5, "#N/A", 2], [2, 0.2, 3, 2]])
    found = read_measurement_file(file, PENDULUM)
    np.testing.assert_equal(found["measured"], {"theta": [np.nan, 0.5, 0.2], "omega": [1, np.nan, 3]})
    assert found["sigma"]["theta"] == pytest.approx(np.radians([1, 2, 2]))


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("t,x,y\n" + lines("{t},{x},1\n"), None, "no column that is headed as an output.*columns=t,theta"),
        (
            "t,x (m),y (m)\n" + lines("{t},{x},1\n"),
            "t,theta",
            "theta is in 'm', which is no unit of the kind of rad",
        ),
        (lines("{t} {x}\n"), None, "the time or an output.*columns=t,theta"),
        ("theta,t\n" + lines("{x},{t}\n"), "t,theta", "contradicts the header"),
        ("t,theta,angle\n" + lines("{t},{x},1\n"), None, "2 columns for theta"),
        ("Angles in degrees\nt,theta\n" + lines("{t},{x}\n"), None, r"may be in deg.*theta \(deg\)"),
        (lines("{t} {x}\n"), "t,thta", "Did you mean theta"),
        (lines("{t} {x}\n"), "t,theta,omega", "names 3 columns"),
        ("t,theta\n0,1\n,2\n", None, "t in line 3 of the table is empty"),
        ("t,theta\nNaN,1\n1,2\n", None, "nor a whole sample in line 2"),
        ("t,theta\n0,1\n1,oops\n", None, "'oops' in line 3"),
        ("t,theta\n12:03,1\n12:04,2\n", None, "may be in hours or in minutes"),
        ("t,theta\n12:03:01,\n12:03:02,1\n7,2\n", None, "'7' in sample 3 is not a clock time"),
        ("t,theta\n14:00:00,1\n08:00:00,2\n", None, "sample 2 is earlier .* day may have changed"),
        ("t,theta\n59:59.5,1\n00:00.5,2\n", None, "sample 2 is earlier"),
        ("t,theta\n01/02/2024 9:00,1\n02/02/2024 9:00,2\n", None, "no date with the year first"),
        ("date,t,theta\n2024-02-28,9:00:00,1\n2024-02-30,9:00:00,2\n", None, "sample 2 is no date"),
        ("t,theta\n2024-03-01T09:00Z,1\n2024-03-01T09:01,2\n", None, "sample 2 is written in another form"),
        ("t theta omega\n0 1 2\n1 2\n", None, "too few values in line 3"),
    ],
)
def test_a_column_that_could_be_the_wrong_quantity_is_refused(text, columns, message):
    with pytest.raises(RequestError, match=message):
        read_measurement_file(text.encode(), PENDULUM, columns)


@pytest.mark.parametrize("units", ["ms,deg,deg/s", "(ms),(deg),(deg/s)", "[ms],[deg],[deg/s]"])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_line_of_units_below_the_names_may_hold_a_quotient(units, delimiter):
    text = f"time,theta,omega\n{units}\n0,180,90\n500,90,180\n".replace(",", delimiter)
    found = read_measurement_file(text.encode(), PENDULUM)
    assert found["t"] == pytest.approx([0, 0.5])
    assert found["measured"]["omega"] == pytest.approx([np.pi / 2, np.pi])


def workbook(rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("Time (hh:mm:ss.fff),theta", "12:03:59.750,", "12:04:01.250,"),
        ("time;theta", "23:59:59,75;", "00:00:01,25;"),
        ("time theta", "03:59.75 ", "04:01.25 "),
        ("time\ttheta", "11:59:59 AM\t", "12:00:00.5 PM\t"),
        ("Time (UTC),theta", "2024-02-29T23:59:59.75Z,", "2024-03-01T00:00:01.25Z,"),
        ("timestamp,theta", "2024-03-31 01:59:59+01:00,", "2024-03-31 03:00:00.5+02:00,"),
        ("date time theta", "2023/12/31 23:59:59 ", "2024/01/01 00:00:00.5 "),
        ("Date,Time,theta", "01.03.2024,12:00:00,", "01.03.2024,12:00:01.5,"),
        ("Begun 2024-03-01 12:00:00\nt,theta", '"3/1/2024 12:00:00",', '"3/1/2024 12:00:01.5",'),
    ],
)
def test_clock_times_count_from_the_first(header, first, second):
    found = read_measurement_file(f"{header}\n{first}1\n{second}2\n".encode(), PENDULUM)
    np.testing.assert_equal(found, {"t": [0, 1.5], "measured": {"theta": [1, 2]}})


def test_timestamps_in_any_order_and_zone_are_datetimes_differences_in_the_systems_unit():
    system = System("slow", states=[State("x", "")], derivative=lambda x: -x, t_end=1, time_unit="h")
    random = np.random.default_rng(0)
    zones = [datetime.timezone(datetime.timedelta(minutes=15 * n)) for n in range(-40, 40)]
    stamps = [datetime.datetime.fromtimestamp(random.uniform(1.7e9, 1.8e9), zone) for zone in zones]
    hours = [(stamp - min(stamps)) / datetime.timedelta(hours=1) for stamp in stamps]
    text = "t,x\n" + "".join(f"{stamp.isoformat()},1\n" for stamp in stamps)
    cells = [[stamp.astimezone(datetime.UTC).replace(tzinfo=None), 1] for stamp in sorted(stamps)]
    assert read_measurement_file(text.encode(), system)["t"] == pytest.approx(hours, abs=1e-10)
    # A workbook keeps milliseconds, and no zone.
    assert read_measurement_file(workbook([["t", "x"], *cells]), system)["t"] == pytest.approx(
        sorted(hours), abs=1e-6
    )


@pytest.mark.parametrize(
    "data", [b"t,theta\n0,1\n1,2\n", workbook([["t", "theta"], [0, 1]])], ids=["csv", "xlsx"]
)
def test_a_file_that_nobody_waits_for_is_not_read(data):
    stop = Stop()
    stop.set()
    with pytest.raises(StoppedError):
        read_measurement_file(data, PENDULUM, None, stop)


@pytest.mark.parametrize("value", ["inf", "#VALUE!", "oops"])
def test_a_first_sample_with_a_clock_time_and_a_faulty_value_is_no_title(value):
    rows = ["time,theta", f"12:03:01.0,{value}", "12:03:01.5,0.1", "12:03:02.0,0.2"]
    with pytest.raises(RequestError, match="line 2"):
        read_measurement_file("\n".join(rows).encode(), PENDULUM)


@pytest.mark.parametrize(
    ("times", "reason"),
    [
        (["12:59:58", "12:59:59", "01:00:00"], "earlier than"),
        (["23:59:58", "23:59:59", "00:00:00"], "earlier than"),
        (["00:58", "00:59", "01:00"], "hours or in minutes"),
    ],
)
def test_a_column_of_dates_settles_no_doubt_about_the_clock(times, reason):
    text = "date,time,theta\n" + "".join(f"2024-03-01,{time},0.1\n" for time in times)
    with pytest.raises(RequestError, match=reason):
        read_measurement_file(text.encode(), PENDULUM)
