"""The file from which a run resumes: an SQLite database, laid out as docs/power.md says.

Every release must open every earlier format, so a change of layout needs a new FORMAT and a
reader for the old one. tests/samples/ keeps a file of each.
"""

import json
import math
import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from fitscape._version import __version__
from fitscape.planning.power.parcels import WIDTH, Parcel
from fitscape.tables.errors import OptionError
from fitscape.tables.reading import at_home

FORMAT = 1
_APPLICATION = b"FSPW"
_SCHEMA = (
    f"PRAGMA application_id = {int.from_bytes(_APPLICATION, 'big')}",
    f"PRAGMA user_version = {FORMAT}",
    "CREATE TABLE run (description TEXT NOT NULL)",
    "CREATE TABLE parcels (header TEXT NOT NULL, figures BLOB NOT NULL, checksum INTEGER NOT NULL)",
)
_ELSEWHERE = "It was left as it is. Give checkpoint the name of a new file"


class Checkpoint:
    def __init__(self, database: sqlite3.Connection, name: str, run: Mapping[str, Any]) -> None:
        """`run` has the study, seed, data, defaults and designs (their keys, in order)."""
        self.database, self.designs = database, list(run["designs"])
        self.versions: set[str] = set()
        """Of fitscape, which computed the parcels that were read."""
        self.damaged = 0
        with database:
            database.execute("BEGIN IMMEDIATE")
            if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                for statement in _SCHEMA:
                    database.execute(statement)
                database.execute("INSERT INTO run VALUES (?)", [json.dumps(run)])
        if (version := database.execute("PRAGMA user_version").fetchone()[0]) != FORMAT:
            raise OptionError(
                f"{name} has checkpoint format {version}, and this fitscape reads format "
                f"{FORMAT}. Upgrade fitscape to resume it."
            )
        try:
            (text,) = database.execute("SELECT description FROM run").fetchone()
            difference = _difference(json.loads(text), run)
        except (TypeError, ValueError, KeyError):
            raise sqlite3.DatabaseError("its description cannot be read") from None
        if difference:
            raise OptionError(
                f"{name} is the checkpoint of another design: {difference}. {_ELSEWHERE}, or "
                "repeat the call that made it."
            )

    def read(self) -> list[Parcel]:
        parcels, cells = [], {key: c for c, key in enumerate(self.designs)}
        query = "SELECT CAST(header AS BLOB), CAST(figures AS BLOB), checksum FROM parcels"
        for header, figures, checksum in self.database.execute(query):
            if zlib.crc32((header or b"") + (figures or b"")) != checksum:
                self.damaged += 1
                continue
            own = json.loads(header)
            self.versions.add(own["version"])
            shape = (own["count"], len(own["terms"]), WIDTH)
            values = np.frombuffer(zlib.decompress(figures), "<f8").reshape(shape)
            failures = {int(row): why for row, why in own["failures"].items()}
            cell = cells[own["design"]]
            parcels.append(Parcel(cell, own["first"], tuple(own["terms"]), values, failures))
        return parcels

    def keep(self, parcel: Parcel) -> None:
        header = json.dumps(
            {
                "design": self.designs[parcel.cell],
                "first": parcel.first,
                "count": len(parcel.rows),
                "terms": parcel.terms,
                "failures": parcel.failures,
                "version": __version__,
            }
        )
        figures = zlib.compress(parcel.figures.astype("<f8").tobytes(), 1)
        row = (header, figures, zlib.crc32(header.encode() + figures))
        self.database.execute("INSERT INTO parcels VALUES (?, ?, ?)", row)


@contextmanager
def opened(path: str | os.PathLike[str], run: Mapping[str, Any]) -> Iterator[Checkpoint]:
    if not isinstance(path, str | os.PathLike):
        raise OptionError(f"checkpoint takes the name of a file, not {path!r}.")
    file = at_home(path)
    name = repr(str(file))
    _check_kind(file, name)
    try:
        # Each statement is its own transaction, which SQLite's journal makes whole or undoes.
        with closing(
            sqlite3.connect(file.absolute(), timeout=60, isolation_level=None)
        ) as database:
            yield Checkpoint(database, name, run)
    except sqlite3.OperationalError as error:
        raise OptionError(
            f"Cannot use the checkpoint {name} ({error}). Check that its folder can be written "
            "to and has room, then repeat the call."
        ) from None
    except sqlite3.DatabaseError as error:
        raise OptionError(f"The checkpoint {name} is damaged ({error}). {_ELSEWHERE}.") from None


def _check_kind(file: Path, name: str) -> None:
    """Before SQLite sees it, which might tidy another program's database or adopt a tiny file."""
    try:
        if not file.parent.is_dir():
            raise OptionError(f"There is no folder {str(file.parent)!r}. Make it first.")
        if not file.exists():
            return
        if file.is_file():
            with file.open("rb") as content:
                start = content.read(72)
            if not start or (start[:15], start[68:]) == (b"SQLite format 3", _APPLICATION):
                return
    except OSError as error:
        raise OptionError(f"Cannot read {name} ({error.strerror}). {_ELSEWHERE}.") from None
    raise OptionError(f"{name} is not a checkpoint of fitscape. {_ELSEWHERE}.")


def _difference(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    for part in ("study", "seed"):
        if old[part] != new[part]:
            return f"its {part} is {old[part]!r}, not {new[part]!r}"
    if old["data"] != new["data"]:
        return "it was not made from the same fit"
    # A keyword that a later release adds is in neither the old defaults nor the designs.
    for keyword, value in old["defaults"].items():
        if not _alike(value, new["defaults"].get(keyword)):
            return f"its default for {keyword} is {value}"
    if extra := [key for key in old["designs"] if key not in new["designs"]]:
        return f"it has {_in_words(extra[0])}, which this call lacks"
    if extra := [key for key in new["designs"] if key not in old["designs"]]:
        return f"it lacks {_in_words(extra[0])}"
    return ""


def _in_words(key: str) -> str:
    return ", ".join(f"{k}={v}" for k, v in json.loads(key).items()) or "the default design"


def _alike(a: Any, b: Any) -> bool:
    """A fit's estimates differ in their last digits from one machine to the next."""
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_alike(a[k], b[k]) for k in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(_alike, a, b))
    if isinstance(a, int | float) and isinstance(b, int | float):
        return math.isclose(a, b, rel_tol=1e-6) or (math.isnan(a) and math.isnan(b))
    return bool(a == b)
