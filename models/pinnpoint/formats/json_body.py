"""Reads the JSON body of a request."""

import json
from typing import Any

import orjson

from pinnpoint.errors import RequestError

_HINT = 'Send one JSON object, with its names in double quotes: {"points": 50}.'


def read_json(data: bytes) -> dict[str, Any]:
    """The body's fields. An empty body has none.

    NaN, Infinity and 1e999 come back as floats, so that whoever checks the field can name it.
    """
    try:
        fields = orjson.loads(data)
    except orjson.JSONDecodeError:
        return _read_slowly(data)
    # orjson keeps the last of a repeated key. Every key has a colon, so equal counts rule that out.
    colons = data.count(b":")
    if type(fields) is dict and (colons == len(fields) or colons == _count_keys(fields)):
        return fields
    return _read_slowly(data)


def _count_keys(fields: dict[str, Any]) -> int:
    """At most the number of keys at any depth: lists of numbers are not searched."""
    count = 0
    pending: list[Any] = [fields]
    for value in pending:
        if type(value) is dict:
            count += len(value)
            pending += value.values()
        elif type(value) is list and value and type(value[0]) is dict:
            pending += value
    return count


def _read_slowly(data: bytes) -> dict[str, Any]:
    """The standard library is several times slower, but reads byte-order marks and shows every key."""
    if not data.strip():
        return {}
    try:
        fields = json.loads(data, object_pairs_hook=_without_repeats, parse_int=_integer)
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
        raise RequestError("body", f"is not JSON: {cause}", _HINT) from None
    except UnicodeDecodeError:
        raise RequestError("body", "is not text in UTF-8", _HINT) from None
    except RecursionError:
        raise RequestError("body", "is nested too deeply", _HINT) from None
    if not isinstance(fields, dict):
        raise RequestError("body", "is not a JSON object", _HINT)
    return fields


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = {}
    for name, value in pairs:
        if name in fields:
            raise RequestError(name, "is given twice", "Give it once. Several values go in one list.")
        fields[name] = value
    return fields


def _integer(text: str) -> int | float:
    # Like orjson's. Python refuses to read an integer of thousands of digits.
    return int(text) if len(text) < 20 else float(text)
