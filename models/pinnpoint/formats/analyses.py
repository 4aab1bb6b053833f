"""An analysis's fields as text gives them, and its reply in each format.

In a query string or on the command line, a dot takes the place of JSON's nesting: `L.normal=1,0.01`,
`vary.k=500,4000` and `require.x.peak=,0.1`.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from pinnpoint.equations.system import System
from pinnpoint.errors import RequestError
from pinnpoint.formats import FORMATS, Format, csv_reply, json_reply, npz_reply
from pinnpoint.formats.json_body import read_json
from pinnpoint.formats.text_fields import TRUTHS, items, merge_fields, number, read_text_fields
from pinnpoint.threads import Stop

if TYPE_CHECKING:
    from pinnpoint.analyses.results import Result

_GROUPS = ("vary", "require", "measured", "weights", "sigma")


def read_fields(pairs: Iterable[tuple[str, str]], system: System) -> dict[str, Any]:
    plain, fields = [], dict[str, Any]()
    for name, text in pairs:
        group, dot, key = name.partition(".")
        own = name in system.defaults or name in system.default_signals
        if text.lstrip().startswith("{"):
            _put(fields, name, read_json(text.encode()))
        elif dot and (group in _GROUPS or group in system.defaults):
            _put(_group(fields, group), key, _numbers(text))
        elif name == "vary" and not own:
            for item in items(text):
                _group(fields, name).setdefault(item.strip(" \"'"), None)
        elif name in ("samples", "seed", "weights", "sigma") and not own:
            _put(fields, name, _numbers(text))
        elif name == "sensitivity" and not own:
            _put(fields, name, TRUTHS.get(text.lower(), text))
        else:
            plain.append((name, text))
    return merge_fields(read_text_fields(plain, system), fields)


def with_file(
    fields: Mapping[str, Any], data: bytes, system: System, stop: Stop | None = None
) -> dict[str, Any]:
    """A fit's fields, with the samples of a measurement file."""
    from pinnpoint.formats.tables.measurements import read_measurement_file  # 80 ms that others are spared

    fields = dict(fields)
    columns = None if "columns" in system.defaults else fields.pop("columns", None)
    return merge_fields(fields, read_measurement_file(data, system, columns, stop))


def encode(result: "Result", chosen: Format) -> Iterator[bytes | memoryview]:
    if chosen is FORMATS["csv"]:
        return csv_reply.table(result.table())
    if chosen is FORMATS["npz"]:
        return npz_reply.archive(_leaves(result.reply(), ""))
    return json_reply.chunks(result.reply(), json_reply.CHUNK_VALUES)


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and value and path in ("warnings", "indistinguishable"):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _leaves(item, f"{path}.{name}" if path else name)
    else:
        yield path, np.asarray(value)


def _group(fields: dict[str, Any], name: str) -> dict[str, Any]:
    group = fields.setdefault(name, {})
    if not isinstance(group, dict):
        raise RequestError(name, "is given twice", "Give it once.")
    return group


def _put(fields: dict[str, Any], name: str, value: Any) -> None:
    if fields.get(name) is not None:
        raise RequestError(name, "is given twice", "Give it once.")
    fields[name] = value


def _numbers(text: str) -> Any:
    if "," not in text and "[" not in text:
        return number(text)
    return [None if item.strip() in ("", "null") else number(item) for item in items(text)]
