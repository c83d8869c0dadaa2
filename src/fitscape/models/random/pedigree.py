"""A user's pedigree: who descends from whom."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fitscape._arrays import Ints
from fitscape.engine.descent import Descent, loop_in
from fitscape.tables.cells import spelling_keys
from fitscape.tables.errors import DataError, OptionError
from fitscape.tables.labels import Labels
from fitscape.tables.reading import load
from fitscape.tables.table import Table
from fitscape.tables.wording import counted, listed, quoted, shown

NAMES = {
    "id": ("id", "animal", "individual", "animal_id", "individual_id"),
    "dam": ("dam", "mother", "mum", "mom", "dam_id", "mother_id"),
    "sire": ("sire", "father", "dad", "sire_id", "father_id"),
}
USUAL_NAMES = [name for names in NAMES.values() for name in names]
_UNKNOWN = re.compile(r"0+|\*|\?+|-+|-1|-9+|unk|unknown\D*|none|na", re.IGNORECASE)
_LEAST_MENDELIAN = 1e-9


def is_pedigree(table: Table) -> bool:
    return all(any(table.find(name) is not None for name in NAMES[k]) for k in ("dam", "sire"))


def places_of(names: Sequence[str], ids: Sequence[str]) -> Ints:
    """Each name's place among the ids, or -1. A spreadsheet may have made 007 into 7."""
    exact = dict(zip(ids, range(len(ids)), strict=True))
    found = np.array([exact.get(name, -1) for name in names], np.intp)
    absent = [k for k in np.flatnonzero(found < 0).tolist() if names[k].isdecimal()]
    if absent:
        spare: dict[str, int] = {}
        for k in np.setdiff1d(np.arange(len(ids)), found).tolist():
            number = ids[k].lstrip("0")
            spare[number] = -1 if number in spare or not number else k
        found[absent] = [spare.pop(names[k].lstrip("0"), -1) for k in absent]
    return found


class Pedigree:
    """Individuals and their parents, in any order.

    Parameters
    ----------
    data
        A path or a table with a row for each individual. An unknown parent is blank, NA, 0 or *.
        A parent with no row of its own is a founder.
    id, dam, sire
        The columns, if they have other names than these or the like of animal, mother and father.
    """

    def __init__(
        self,
        data: object,
        *,
        id: str | None = None,
        dam: str | None = None,
        sire: str | None = None,
    ) -> None:
        given = {"id": id, "dam": dam, "sire": sire}
        if not all(isinstance(name, str | None) for name in given.values()):
            raise OptionError("id, dam and sire each take the name of one column.")
        wanted = [name for k, own in given.items() for name in ([own] if own else NAMES[k])]
        table = load(data, wanted)
        at = {keyword: _positions(table, keyword, name) for keyword, name in given.items()}
        theirs = [_labels(table, at[keyword][0]) for keyword in ("dam", "sire")]
        own = _labels(table, _with_most_parents(table, at["id"], theirs))
        self._origin = table.origin
        self.notes: tuple[str, ...] = ()
        """What was assumed in reading it."""
        self._ids, self._parents = self._read(table, own, theirs)
        if len(loop := loop_in(self._parents)):
            names = quoted([self._ids[k] for k in loop], most=12)
            raise DataError(
                f"The pedigree has a loop: {names} would be among "
                f"{'their' if len(loop) > 1 else 'its'} own ancestors. Check their parents, and "
                "whether an id was used twice."
            )
        self._descent = Descent.of(self._parents)
        if (fixed := self._descent.mendelian < _LEAST_MENDELIAN).any():
            raise DataError(
                f"{shown(self._ids[fixed.argmax()])} is so inbred that it is a copy of its parent. "
                "Give the later generations of such a line one id."
            )

    def _read(self, table: Table, own: Labels, theirs: list[Labels]) -> tuple[list[str], Ints]:
        if (blank := own.missing & ~(theirs[0].missing & theirs[1].missing)).any():
            raise DataError(
                f"The pedigree has parents but no id in {table.row(int(blank.argmax()))}. Give the "
                "id, or delete the row."
            )
        rows = np.flatnonzero(~own.missing)
        codes, used = pd.factorize(own.codes[rows])
        ids = [own.levels[code] for code in used]
        columns = [self._places(table, labels, ids) for labels in theirs]
        parents = np.column_stack(columns)[rows]
        _check_codes(table, ids, parents, rows, len(used))
        first = np.unique(codes, return_index=True)[1]
        if (clash := (parents != parents[first][codes]).any(axis=1)).any():
            k = int(clash.argmax())
            raise DataError(
                f"{shown(ids[codes[k]])} has different parents in "
                f"{table.row(rows[first[codes[k]]])} and {table.row(rows[k])} of the pedigree. "
                "Keep one, or give each its own id."
            )
        added = len(ids) - len(used)
        self.notes = _about_parents(ids, parents[first], len(used))
        return ids, np.vstack([parents[first], np.full((added, 2), -1)])

    def _places(self, table: Table, labels: Labels, ids: list[str]) -> Ints:
        """Of one column's parents. Those that are new are added to the ids."""
        places = places_of(labels.levels, ids)
        new = [k for k in np.flatnonzero(places < 0) if not _UNKNOWN.fullmatch(labels.levels[k])]
        folded = dict(zip(spelling_keys(ids), ids, strict=True)) if new else {}
        for k, key in zip(new, spelling_keys([labels.levels[k] for k in new]), strict=True):
            if (rival := folded.setdefault(key.rstrip(" ?"), name := labels.levels[k])) != name:
                raise DataError(
                    f"The parent {shown(name)} in {table.row(int(np.argmax(labels.codes == k)))} "
                    f"of the pedigree differs from {shown(rival)} only in letter case or "
                    "punctuation. Spell them alike, or give each a row of its own."
                )
            places[k] = len(ids)
            ids.append(name)
        return np.asarray(np.append(places, -1)[labels.codes])

    def __len__(self) -> int:
        return len(self._ids)

    @cached_property
    def ids(self) -> "pd.Index[str]":
        """As text, in the order of the table; then any parents that had no row."""
        return pd.Index(self._ids, name="id")

    @property
    def parents(self) -> pd.DataFrame:
        names = np.array([*self._ids, None], object)
        return pd.DataFrame(names[self._parents], self.ids, ["dam", "sire"])

    @property
    def inbreeding(self) -> "pd.Series[float]":
        """Founders are taken as unrelated and not inbred."""
        return pd.Series(self._descent.inbreeding, self.ids, name="inbreeding", copy=True)

    @property
    def inverse(self) -> Any:
        """That of the additive relationship matrix, as a sparse array in the order of `ids`."""
        return self._descent.inverse()

    @property
    def log_determinant(self) -> float:
        """Of the relationship matrix."""
        return float(np.log(self._descent.mendelian).sum())

    def __repr__(self) -> str:
        F, known = self._descent.inbreeding, (self._parents >= 0).sum(axis=1)
        parts = [counted(int((known == 0).sum()), "founder")]
        parts += [f"{(known == 1).sum():,} with one parent known", f"{(F > 0).sum():,} inbred"]
        said = f"Pedigree of {counted(len(self), 'individual')}: {listed(parts)}."
        return "\n".join([f"{said} Mean inbreeding is {F.mean():.2g}.", *self.notes])


def _positions(table: Table, keyword: str, name: str | None) -> list[int]:
    if name:
        return [table.position(name)]
    if not (found := [j for usual in NAMES[keyword] if (j := table.find(usual)) is not None]):
        table.no_such_column(
            keyword,
            " Head the pedigree's columns id, dam and sire, or give their names to Pedigree or "
            "--pedigree-columns.",
        )
    return found


def _with_most_parents(table: Table, positions: list[int], parents: list[Labels]) -> int:
    """Beside "animal", a column "id" may only count the rows."""
    if len(positions) == 1:
        return positions[0]
    named = {name for labels in parents for name in labels.levels}
    return max(positions, key=lambda j: len(named.intersection(table.labels_at(j).levels)))


def _labels(table: Table, position: int) -> Labels:
    table.check_labels(position, labels := table.labels_at(position))
    return labels


def _check_codes(table: Table, ids: list[str], parents: Ints, rows: Ints, with_rows: int) -> None:
    """A code for unknown, read as an individual, would make all the founders its offspring."""
    both = np.flatnonzero((parents[:, 0] == parents[:, 1]) & (parents[:, 0] >= 0))
    for parent, first in zip(*np.unique(parents[both, 0], return_index=True), strict=True):
        is_code = _UNKNOWN.fullmatch(ids[parent])
        # In a pedigree with selfing, other founders would have parents that are unknown.
        if is_code or (parent >= with_rows and not (parents < 0).any() and len(ids) == parent + 1):
            raise DataError(
                f"{shown(ids[parent])} is both parents in {table.row(rows[both[first]])} of the "
                "pedigree, and may be a code for unknown. If so, leave those cells blank; if it is "
                "an individual that selfed, give it a row, with an id that is no such code."
            )


def _about_parents(ids: list[str], parents: Ints, with_rows: int) -> tuple[str, ...]:
    """What could be a slip, but could also be so."""
    dams, sires = (np.bincount(own[own >= 0], minlength=len(ids)) for own in parents.T)
    notes, both = [], np.flatnonzero(dams * sires)
    numbered = [{ids[k] for k in np.flatnonzero(own) if k >= with_rows} for own in (dams, sires)]
    if (
        len(both) > 2
        and len(numbered[0]) != len(numbered[1])
        and all(own and own == set(map(str, range(1, len(own) + 1))) for own in numbered)
    ):
        raise DataError(
            "The dams and the sires are each numbered from 1 and have no rows of their own, so dam "
            "1 would be sire 1. Give them different ids, such as D1 and S1; or, if they are the "
            "same individuals, give each a row."
        )
    if len(ids) > with_rows:
        young = (dams + sires)[with_rows:]
        most = (
            f"{shown(ids[with_rows + k])} ({young[k]:,})"
            for k in np.argsort(-young, stable=True)[:3]
        )
        notes.append(
            f"Parents with no row of their own were added as founders: {len(young):,}. Those with "
            f"the most offspring are {listed(most)}."
        )
    if len(both):
        notes.append(
            f"Both a dam and a sire in the pedigree: {quoted([ids[k] for k in both], most=3)}."
        )
    notes += [
        f"No {k} is known in the pedigree."
        for k, own in (("dam", dams), ("sire", sires))
        if not own.any()
    ]
    return tuple(notes)
