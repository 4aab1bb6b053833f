"""Writes batches of records, each exactly once, and deletes expired ones.

No statement has RETURNING, which SQLite gained only in 3.35.
"""

import sqlite3
import uuid
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import orjson
from sqlalchemy import JSON, BigInteger, Connection, Table, Text, bindparam, cast, column, func, select, true
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError

from pinnpoint_service.observability.timing_log.database import Database
from pinnpoint_service.observability.timing_log.record import Record
from pinnpoint_service.observability.timing_log.schema import tallies, timings, writers
from pinnpoint_service.observability.timing_log.tallies import Measure, Tally, tally

_LONGEST_RUN = 128


class Batch(NamedTuple):
    """Records as JSON, a fraction of their size as objects, and their tallies."""

    size: int
    records: str
    tallies: str
    losses: int = 0

    @classmethod
    def of(cls, records: Sequence[Record]) -> "Batch":
        return cls(len(records), _json(records), _json(tally(records)))

    @classmethod
    def of_losses(cls, count: int) -> "Batch":
        """Tells the summary of records that it will never get."""
        return cls(0, "[]", _json([Tally("", "", Measure.DROPPED, 0, count)]), count)

    def unpack(self) -> list[Record]:
        return [Record(*fields) for fields in orjson.loads(self.records)]


class Store:
    """One process's writing end of the database."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._writer = uuid.uuid4().hex
        self._written = 0
        self._add_records = self._insert_json(timings, Record._fields)
        add = self._insert_json(tallies, Tally._fields)
        self._add_tallies = add.on_conflict_do_update(
            index_elements=tallies.primary_key, set_={"amount": tallies.c.amount + add.excluded.amount}
        )
        claim = self._insert(writers)
        self._claim = claim.on_conflict_do_update(
            index_elements=writers.primary_key,
            set_={"batch": claim.excluded.batch},
            where=writers.c.batch < claim.excluded.batch,
        ).execution_options(preserve_rowcount=True)

    def write(self, batch: Batch) -> None:
        """After a failure, send the same batch next: if it did commit unheard, it is not written again."""
        with self._database.writing() as connection:
            if connection.execute(self._claim, {"writer": self._writer, "batch": self._written + 1}).rowcount:
                if self._database.sqlite:
                    _insert_values(connection, orjson.loads(batch.records))
                else:
                    connection.execute(self._add_records, {"json": batch.records})
                connection.execute(self._add_tallies, {"json": batch.tallies})
        self._written += 1

    def delete_before(self, at_us: int, limit: int) -> int:
        """Deletes the oldest records before a time, from the summary too, and returns how many."""
        oldest = select(timings.c.id, *timings.c[Record._fields]).where(timings.c.at_us < at_us)
        oldest = oldest.order_by(timings.c.at_us).limit(limit).with_for_update(skip_locked=True)
        with self._database.writing() as connection:
            if rows := connection.execute(oldest).all():
                ids = bindparam("ids", [row.id for row in rows], BigInteger, literal_execute=True)
                connection.execute(timings.delete().where(timings.c.id.in_(ids)))
                gone = (t._replace(amount=-t.amount) for t in tally(Record(*row[1:]) for row in rows))
                connection.execute(self._add_tallies, {"json": _json(gone)})
        return len(rows)

    def _insert(self, table: Table) -> sqlite.Insert | postgresql.Insert:
        return sqlite.insert(table) if self._database.sqlite else postgresql.insert(table)

    def _insert_json(self, table: Table, names: Sequence[str]) -> sqlite.Insert | postgresql.Insert:
        """Inserts a JSON array of rows in one statement.

        `executemany` would give up the interpreter's lock and fight the event loop for it at every row.
        """
        text = bindparam("json", type_=Text)
        each = (
            func.json_each(text)
            if self._database.sqlite
            else func.jsonb_array_elements(cast(text, postgresql.JSONB))
        )
        row = each.table_valued(column("value", JSON)).c.value
        fields = {name: cast(row[i].as_string(), table.c[name].type) for i, name in enumerate(names)}
        # Writers lock shared rows in one order, so they cannot deadlock. SQLite's grammar needs the WHERE.
        key = [fields[name] for name in names if table.c[name].primary_key]
        return self._insert(table).from_select(names, select(*fields.values()).where(true()).order_by(*key))


def blames_the_data(error: Exception) -> bool:
    """Whether a write failed for what was in it, so that sending it again could never help."""
    too_large = isinstance(error, DBAPIError) and str(getattr(error.orig, "sqlstate", "")).startswith("54")
    return too_large or isinstance(error, DataError | IntegrityError)


def _insert_values(connection: Connection, records: list[list[Any]]) -> None:
    """SQLite binds values at half the cost of reading JSON. Runs of one length share a compiled statement."""
    if not records:
        return
    # Binding None is slow, and several columns usually hold nothing else.
    every = zip(Record._fields, zip(*records, strict=True), strict=True)
    columns = {name: values for name, values in every if values.count(None) < len(values)}
    head = f"INSERT INTO {timings.name} ({', '.join(columns)}) VALUES "
    row, rows = f"({', '.join('?' * len(columns))})", list(zip(*columns.values(), strict=True))
    variables = connection.connection.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER)
    length = min(_LONGEST_RUN, variables // len(Record._fields))
    for start in range(0, len(rows), length):
        run = rows[start : start + length]
        connection.exec_driver_sql(head + ",".join([row] * len(run)), tuple(chain(*run)))


def _json(rows: Iterable[tuple[Any, ...]]) -> str:
    """NaN becomes null. PostgreSQL would keep it, and rank it above every difference."""
    return orjson.dumps(list(map(tuple, rows)), option=orjson.OPT_SERIALIZE_NUMPY).decode()
