"""A run of consecutive replicates of one design: the unit that is computed, sent and stored."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fitscape._arrays import Floats
from fitscape.engine.replicates import FAILURES, one_thread, stream
from fitscape.planning.power.study import Figures, Replicate

WIDTH = len(Figures._fields)


@dataclass(frozen=True, eq=False)
class Parcel:
    cell: int
    first: int
    terms: tuple[str, ...]
    figures: Floats
    """(replicates, terms, WIDTH), with NaN where a replicate gave nothing."""
    failures: Mapping[int, str]
    """The reason, by replicate."""
    seconds: float = 0.0

    @property
    def rows(self) -> range:
        return range(self.first, self.first + len(self.figures))


@dataclass(frozen=True, eq=False)
class Order:
    """Computes a parcel when it is called.

    It takes no arguments because joblib would scatter them over a Dask cluster, and scattered
    data die with their worker.
    """

    replicate: Replicate
    seed: int
    stream: int
    cell: int
    rows: range

    def __call__(self) -> Parcel:
        start, found, failures = time.perf_counter(), [], {}
        with one_thread(), np.errstate(all="ignore"):
            for row in self.rows:
                try:
                    found.append(self.replicate(stream(self.seed, self.stream, row)))
                except FAILURES as error:
                    found.append({})
                    failures[row] = str(error) or type(error).__name__
        terms = tuple(dict.fromkeys(term for own in found for term in own))
        blank = Figures()
        flat = [x for own in found for term in terms for x in own.get(term, blank)]
        figures = np.array(flat, np.float64).reshape(len(found), len(terms), WIDTH)
        seconds = time.perf_counter() - start
        return Parcel(self.cell, self.rows.start, terms, figures, failures, seconds)


def joined(cell: int, parcels: list[Parcel], count: int) -> Parcel:
    """A design's first `count` replicates, alike however they were cut into parcels."""
    parcels = sorted(parcels, key=lambda parcel: parcel.first)
    terms = list(dict.fromkeys(term for parcel in parcels for term in parcel.terms))
    figures = np.full((count, len(terms), WIDTH), np.nan)
    failures: dict[int, str] = {}
    for parcel in parcels:
        own = parcel.figures[: max(count - parcel.first, 0)]
        places = [terms.index(term) for term in parcel.terms]
        figures[parcel.first : parcel.first + len(own), places] = own
        failures |= {row: why for row, why in parcel.failures.items() if row < count}
    seen = np.flatnonzero(~np.isnan(figures).all(axis=(0, 2)))
    kept = tuple(terms[j] for j in seen)
    return Parcel(cell, 0, kept, figures[:, seen], dict(sorted(failures.items())))
