"""A selection experiment as it was read: its lines, their selection, and their breeders."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fitscape._arrays import Floats, Ints, Mask
from fitscape.engine.response.series import BETA, N, Series, truncation_giving
from fitscape.experiments.columns import Columns
from fitscape.experiments.moments import Moments, Records, Summaries, Transform
from fitscape.tables.errors import DataError, OptionError
from fitscape.tables.options import one_of, positive, whole
from fitscape.tables.origin import Origin
from fitscape.tables.wording import listed, quoted, shown


class Reading(NamedTuple):
    """The keywords that say how to take the data."""

    ddof: int
    breeders: float | str | None
    shared_founders: bool
    unmeasured: str
    where: str | None

    def check(self) -> None:
        whole("ddof", self.ddof, 0, 1)
        one_of("unmeasured", self.unmeasured, ("unselected", "selected"))
        if isinstance(self.breeders, str):
            one_of("breeders, if not a number,", self.breeders, ("measured",))
        elif self.breeders is not None and positive("breeders", self.breeders) < 1:
            raise OptionError(f"breeders must be at least 1, not {self.breeders!r}.")


@dataclass(frozen=True, eq=False)
class Scaled:
    """The experiment on one scale, in `unit`s from `origin`."""

    series: Series
    origin: float
    unit: float
    slopes: Floats
    """An individual's log Jacobian, units included, by line and generation."""
    means: Floats
    """Of all who were measured, in the scale's own units."""
    variances: Floats

    def jacobian(self, series: Series) -> float:
        return float((series.data[N] * self.slopes).sum())


@dataclass(frozen=True, eq=False)
class Experiment:
    source: Summaries | Records
    lines: tuple[str, ...]
    first: int
    """The number of the founders' generation."""
    reading: Reading
    trait: str
    origin: Origin
    read_notes: tuple[str, ...]
    _scaled: dict[Transform | None, Scaled] = field(default_factory=dict, init=False)

    @staticmethod
    def of(data: object, given: Mapping[str, str | None], reading: Reading) -> "Experiment":
        reading.check()
        columns = Columns.of(data, given, reading.where)
        lines, t, first = columns.places()
        T = int(t.max()) + 1
        cell, size = lines.codes * T + t, len(lines.levels) * T
        source: Summaries | Records
        if not columns.are_records:
            source, trait = Summaries.of(columns, cell, size), "the trait"
        elif reading.ddof:
            source, trait = Records.of(columns, cell, size, t == 0), columns.name("phenotype")
        else:
            raise OptionError(
                "ddof describes the variances of summaries. Leave it out for records."
            )
        origin, notes = columns.table.origin, tuple(columns.notes)
        experiment = Experiment(source, lines.levels, first, reading, trait, origin, notes)
        if reading.shared_founders and not experiment.repeated.any():
            raise OptionError(
                "shared_founders is for lines whose first generations have the same mean, variance "
                "and n, and no two do. Leave it out, or with records give individual."
            )
        return experiment.checked()

    def checked(self) -> "Experiment":
        if empty := [
            line for line, seen in zip(self.lines, self.seen, strict=True) if not seen.any()
        ]:
            raise DataError(f"Nothing was measured in {quoted(empty)}. Leave it out with where.")
        if not self.seen[:, 0].any():
            raise DataError(
                f"Nothing was measured in generation {self.first}, the first. Delete its rows."
            )
        if not (self._raw.measured.variance > 0).any():
            raise DataError(
                "No generation has a variance. Give a row for every individual that was measured, "
                "or summaries with the columns mean, variance and n."
            )
        if not self.differentials.any():
            raise DataError(
                "No line has selected breeders and a later generation, so there is no response to "
                "explain. Give selected_mean, or mark the breeders with 1 in selected, in the row "
                "of the parents' generation."
            )
        return self

    def only(self, chosen: Mask) -> "Experiment":
        lines = tuple(line for line, kept in zip(self.lines, chosen, strict=True) if kept)
        source = self.source.only(np.repeat(chosen, self.seen.shape[1]))
        return replace(self, source=source, lines=lines).checked()

    def grid(self, values: Floats) -> Floats:
        return values.reshape(len(self.lines), -1)

    def places(self, chosen: Mask) -> str:
        at = zip(*np.nonzero(chosen), strict=True)
        return listed(
            (f"generation {t + self.first} of {shown(self.lines[i])}" for i, t in at), most=3
        )

    @cached_property
    def _raw(self) -> Moments:
        return self.source.on(None)

    @property
    def sizes(self) -> Floats:
        return self.grid(self._raw.measured.n)

    @cached_property
    def seen(self) -> Mask:
        return self.sizes > 0

    @property
    def shares_founders(self) -> bool:
        return bool(self.repeated.any() or (self._raw.counted.n < self._raw.measured.n).any())

    @cached_property
    def lengths(self) -> Ints:
        return np.asarray(self.seen.shape[1] - self.seen[:, ::-1].argmax(axis=1))

    @cached_property
    def parents(self) -> Mask:
        return np.arange(1, self.seen.shape[1] + 1) < self.lengths[:, None]

    @cached_property
    def selected(self) -> Mask:
        return np.isfinite(self.grid(self._raw.breeders.mean)) & self.parents

    @cached_property
    def differentials(self) -> Floats:
        S = self.grid(self._raw.breeders.mean - self._raw.measured.mean)
        return np.where(self.selected, S, 0.0)

    @cached_property
    def controls(self) -> Mask:
        """Lines with no breeders given, or with breeders that could have been taken at random."""
        chosen, (n, _, v) = self.differentials != 0, map(self.grid, self._raw.measured)
        i = self.differentials / np.sqrt(np.where(chosen, v, 1))
        strength = np.sqrt((i * i).sum(axis=1) / np.maximum(chosen.sum(axis=1), 1))
        kept = truncation_giving(strength.max(keepdims=True))[0]
        count = self.grid(self._raw.breeders.n)
        count = np.where(np.isfinite(count), count, np.maximum(n * kept, 2))
        by_chance = i.sum(axis=1) ** 2 <= 9 * (chosen / count).sum(axis=1)
        return np.asarray(by_chance & (strength < strength.max() / 3))

    @property
    def ways(self) -> Floats:
        """1 for a line selected up, -1 for one selected down, and 0 for a control."""
        return np.where(self.controls, 0, np.sign(self.differentials.sum(axis=1)))

    @property
    def _directed(self) -> Mask:
        """Where the strength of selection says how many bred."""
        return np.asarray((self.differentials != 0) & ~self.controls[:, None])

    @property
    def summed_differentials(self) -> Floats:
        """Over earlier generations, with any selection that was assumed in unmeasured ones."""
        scaled = self.on(None)
        S = np.where(self.seen, self.differentials, scaled.series.data[BETA] * scaled.unit)
        return np.asarray(np.cumsum(S, axis=1) - S)

    @cached_property
    def repeated(self) -> Mask:
        """The lines whose founders are, to judge by their summaries, those of an earlier line."""
        n, m, v = (self.grid(values)[:, 0] for values in self._raw.counted)
        earlier: dict[tuple[str, ...], int] = {}
        keys = [(f"{a}", f"{b:.12g}", f"{c:.10g}") for a, b, c in zip(n, m, v, strict=True)]
        return np.array(
            [earlier.setdefault(key, i) != i and n[i] > 1 for i, key in enumerate(keys)]
        )

    @cached_property
    def breeders(self) -> Floats:
        """The effective number that each generation left."""
        asked, (n, _, v) = self.reading.breeders, map(self.grid, self._raw.measured)
        if asked is not None and not isinstance(asked, str):
            return np.full(n.shape, float(asked))
        count = np.where(n > 0, n, np.nan) if asked else self.grid(self._raw.breeders.n).copy()
        if (unknown := np.isnan(count) & self._directed).any():
            i = np.abs(self.differentials[unknown]) / np.sqrt(v[unknown])
            count[unknown] = np.maximum(n[unknown] * truncation_giving(i)[0], 2)
        known = np.isfinite(count) & self.parents
        return np.where(known, count, 1 / np.mean(1 / count[known]))

    @property
    def typical_breeders(self) -> float:
        return float(1 / np.mean(1 / self.breeders[self.parents]))

    @property
    def counts_breeders(self) -> bool:
        return bool(np.isfinite(self.grid(self._raw.breeders.n)[self._directed]).all())

    def outside(self, transform: Transform | None) -> str:
        """Where the trait does not suit a transformation or, with none, a mean is not positive."""
        logit, bad = transform == Transform("logit"), np.zeros(self.seen.size, bool)
        if transform and isinstance(self.source, Records):
            y = self.source.y
            bad[self.source.cell[(y <= 0) | (logit & (y >= 1))]] = True
        for _, m, v in (self._raw.measured, self._raw.breeders):
            bad |= m <= 0
            if logit and isinstance(self.source, Summaries):
                bad |= (m >= 1) | (v >= m * (1 - m))
        return self.places(bad.reshape(self.seen.shape)) if bad.any() else ""

    def on(self, transform: Transform | None) -> Scaled:
        if transform not in self._scaled:
            with np.errstate(all="ignore"):
                self._scaled[transform] = self._scale(
                    self.source.on(transform) if transform else self._raw
                )
        return self._scaled[transform]

    def _scale(self, moments: Moments) -> Scaled:
        (size, m, v), (_, chosen, spread), (n, mean, variance) = (
            map(self.grid, group) for group in (moments.measured, moments.breeders, moments.counted)
        )
        origin = float(m[self.seen[:, 0], 0].mean())
        unit = float(np.sqrt(np.average(v[size > 1], weights=size[size > 1])))
        beta = np.where(self.selected, (chosen - m) / v * unit, 0)
        delta = np.where(self.selected, spread / v - 1, 0)
        if self.reading.unmeasured == "selected":
            for own, seen, known in zip(
                zip(beta, delta, strict=True), self.seen, self.selected, strict=True
            ):
                for x in own if known.any() else ():
                    x[~seen] = np.interp(np.flatnonzero(~seen), np.flatnonzero(known), x[known])
        squares = np.where(n > 1, (n - self.reading.ddof) * variance, 0) / unit**2
        data = [n, np.where(n > 0, (mean - origin) / unit, 0), squares, beta, delta, 0 * n]
        series = Series(np.array(data), self.lengths)
        if not np.isfinite(series.data).all():
            raise DataError(
                "The trait is too large or too small to compute with. Change its units."
            )
        slopes = np.where(n > 0, self.grid(moments.jacobian + 0 * moments.counted.n), 0) - np.log(
            unit
        )
        series = self.founders_once(series) if self.reading.shared_founders else series
        return Scaled(series, origin, unit, slopes, m, v / unit**2)

    def founders_once(self, series: Series) -> Series:
        return series.among(~(self.repeated[:, None] & (np.arange(self.seen.shape[1]) == 0)))

    @property
    def rows(self) -> int:
        return len(self.source.y) if isinstance(self.source, Records) else int(self.seen.sum())
