"""Individuals on the scale on which selection is measured: traits z and relative fitness w."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fitscape._arrays import Floats, Ints, Mask
from fitscape.models.sample import Sample
from fitscape.tables.errors import DataError, EstimationError
from fitscape.tables.wording import counted, quoted, shown

if TYPE_CHECKING:
    from fitscape.models.life.records import Lives

SCALES = ("sd", "mean", "none")
FEWEST_CLUSTERS = 3
_NO_TRUE_ZERO = re.compile(r"\b(date|doy|julian|celsius|temp|temperature|pc\d+|ln|log\w*)\b|°c")


@dataclass(frozen=True)
class Scaling:
    scale: str = "sd"
    traits_within: bool = True
    fitness_within: bool = True

    @property
    def within(self) -> bool:
        return self.traits_within and self.fitness_within

    def factors(self, sums: Floats) -> tuple[Floats, Floats]:
        """By how much each replicate changes the traits' divisors, and mean fitness.

        `sums` (B, 2 + 2p) are a replicate's sums of the columns of `Population.rulers`.
        """
        n, mean_w, p = sums[:, :1], sums[:, 1:2] / sums[:, :1], sums.shape[1] // 2 - 1
        mean_w = np.where(mean_w > 1e-9, mean_w, np.nan)
        mean = sums[:, 2 : 2 + p] / n
        if self.scale == "sd":
            variance = (sums[:, 2 + p :] - n * mean**2) / (n - 1)
            return np.sqrt(np.where(variance > 1e-9, variance, np.nan)), mean_w
        if self.scale == "mean":
            return np.where(mean > 1e-9 - 1, 1 + mean, np.nan), mean_w
        return np.ones_like(mean), mean_w


@dataclass(frozen=True, eq=False)
class Population:
    """Rows are sorted by group, and groups are numbered from 0."""

    traits: tuple[str, ...]
    x: Floats
    W: Floats
    covariates: Floats
    covariate_names: tuple[str, ...]
    group: Ints
    group_names: tuple[str, ...]
    cluster: Ints | None
    rows: Ints
    scaling: Scaling
    lives: "Lives | None" = None

    @staticmethod
    def of(sample: Sample, W: Floats, scaling: Scaling) -> "Population":
        if scaling.scale == "mean":
            check_true_zero(sample.request.traits, sample.traits, sample.rows)
        group = sample.group.codes if sample.group else np.zeros(len(W), dtype=np.intp)
        return Population(
            sample.request.traits,
            sample.traits,
            W,
            sample.covariates,
            sample.covariate_names,
            group,
            sample.group.levels if sample.group else ("",),
            sample.cluster.codes if sample.cluster else None,
            sample.rows,
            scaling,
            sample.lives,
        )

    def take(self, rows: slice | Ints | Mask) -> "Population":
        """Some of the rows, to be standardised afresh."""
        group = self.group[rows]
        present = np.bincount(group, minlength=len(self.group_names)) > 0
        return replace(
            self,
            x=self.x[rows],
            W=self.W[rows],
            covariates=self.covariates[rows],
            group=(np.cumsum(present) - 1)[group],
            group_names=tuple(self.group_names[g] for g in np.flatnonzero(present)),
            cluster=None if self.cluster is None else self.cluster[rows],
            rows=self.rows[rows],
            lives=self.lives and self.lives.take(rows),
        )

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.group)

    @cached_property
    def slices(self) -> list[slice]:
        return runs(self.sizes)

    @cached_property
    def z(self) -> Floats:
        z = np.empty(self.x.shape)
        for rows in self.slices if self.scaling.traits_within else [slice(None)]:
            mean, part = _means(self.x[rows]), z[rows]
            np.subtract(self.x[rows], mean, out=part)
            if self.scaling.scale != "none":
                sd = np.sqrt(np.einsum("ij,ij->j", part, part) / max(len(part) - 1, 1))
                divisor = sd if self.scaling.scale == "sd" else mean
                # A trait that does not vary becomes zeros, and is refused where that matters.
                part /= np.where(sd > 1e-13 * np.abs(mean), divisor, np.inf)
        return z

    @cached_property
    def w(self) -> Floats:
        if self.scaling.fitness_within:
            mean = (np.bincount(self.group, self.W) / self.sizes)[self.group]
        else:
            mean = np.full(len(self.W), self.W.mean())
        return self.W / np.where(mean > 0, mean, np.inf)

    def rulers(self, rows: slice) -> Floats:
        """The columns [1, w, z, z^2], whose sums fix the scale of a replicate."""
        z = self.z[rows]
        return np.column_stack([np.ones(len(z)), self.w[rows], z, z**2])

    def sorting_key(self) -> Floats:
        """A number for each row that depends on its values and not on its place."""
        return self.w + self.z @ np.sqrt(np.arange(2, 2 + len(self.traits)))


@dataclass(frozen=True, eq=False)
class Target:
    """The rows that a gradient describes: one group, or all groups with an intercept each.

    One group's scale depends on the others if anything is standardised across groups.
    """

    population: Population
    focus: int | None = None

    @property
    def slices(self) -> list[slice]:
        slices = self.population.slices
        return slices if self.focus is None else [slices[self.focus]]

    @cached_property
    def rows(self) -> slice:
        return slice(self.slices[0].start, self.slices[-1].stop)

    @cached_property
    def sizes(self) -> Ints:
        return np.array([rows.stop - rows.start for rows in self.slices])

    @property
    def n(self) -> int:
        return int(self.sizes.sum())

    @property
    def x(self) -> Floats:
        return self.population.x[self.rows]

    @property
    def W(self) -> Floats:
        return self.population.W[self.rows]

    @property
    def z(self) -> Floats:
        return self.population.z[self.rows]

    @property
    def w(self) -> Floats:
        return self.population.w[self.rows]

    @property
    def cluster(self) -> Ints | None:
        cluster = self.population.cluster
        return None if cluster is None else cluster[self.rows]

    @cached_property
    def clusters(self) -> int | None:
        return None if self.cluster is None else len(np.unique(self.cluster))

    def centred(self, columns: Floats) -> Floats:
        """A copy with each group's mean taken out."""
        copy = np.array(columns, dtype=np.float64)
        centre(copy, self.sizes)
        return copy

    def differentials(self) -> dict[str, Floats]:
        """var(w) and cov(z, w), pooled within groups."""
        w, df = self.centred(self.w), self.n - len(self.sizes)
        return {"opportunity": np.array([w @ w / df]), "differential": w @ self.z / df}

    def on_scores(self, scores: Floats) -> "Target":
        """The same rows with other traits, taken as they are, and fitness already relative."""
        names = tuple(f"PC{m + 1}" for m in range(scores.shape[1]))
        rows = self.population if self.focus is None else self.population.take(self.rows)
        scaling = replace(rows.scaling, scale="none", traits_within=False)
        scored = replace(rows, traits=names, x=scores, scaling=scaling)
        scored.__dict__["w"] = self.w
        return Target(scored)

    def check_traits(self) -> None:
        """Raise unless there are enough rows and clusters, and every trait varies."""
        if self.n < 4:
            raise EstimationError(f"Selection cannot be measured on {counted(self.n, 'row')}.")
        if self.clusters is not None and self.clusters < FEWEST_CLUSTERS:
            raise EstimationError(
                f"There {'is' if self.clusters == 1 else 'are'} only "
                f"{counted(self.clusters, 'cluster')}, and errors need at least {FEWEST_CLUSTERS}. "
                "For so few, use a covariate in place of cluster."
            )
        flat = np.flatnonzero(np.ptp(self.x, axis=0) <= 1e-13 * np.abs(self.x[0]))
        if len(flat):
            raise EstimationError(
                f"{quoted(self.population.traits[j] for j in flat)} "
                f"{'has' if len(flat) == 1 else 'have'} the same value in all {self.n:,} rows. "
                "Leave out a trait that does not vary."
            )

    def check_fitness(self) -> None:
        if not np.ptp(self.W):
            raise NoVariation(
                f"Fitness is {self.W[0]:g} in all {self.n:,} rows, so there is no selection to "
                "measure."
            )
        if np.count_nonzero(self.W) < 2:
            raise NoVariation(
                f"Only one of the {self.n:,} rows has any fitness, so nothing can be said of how "
                "selection would vary from sample to sample."
            )


class NoVariation(EstimationError):
    """Fitness varies too little for a gradient with an error, though the rows may be pooled."""


def runs(sizes: Ints) -> list[slice]:
    ends = np.cumsum(sizes).tolist()
    return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]


def _means(columns: Floats) -> Floats:
    # Several times faster than mean(axis=0) for a few long columns.
    return np.asarray(np.einsum("i...->...", columns) / len(columns))


def centre(columns: Floats, sizes: Ints) -> Floats:
    """Take each group's mean out, in place, and return the means."""
    means = np.stack([_means(columns[rows]) for rows in runs(sizes)])
    for rows, mean in zip(runs(sizes), means, strict=True):
        columns[rows] -= mean
    return means


def check_true_zero(names: tuple[str, ...], traits: Floats, rows: Ints) -> None:
    advice = (
        "Scaling by the mean needs a trait measured from a true zero, which dates, degrees "
        "Celsius, logarithms, component scores and centred columns are not. Use scale 'sd'"
    )
    for name, x in zip(names, traits.T, strict=True):
        if x.min() < 0:
            raise DataError(f"{shown(name)} is {x.min():g} in row {rows[x.argmin()]}. {advice}.")
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower()
        if _NO_TRUE_ZERO.search(words) and not name.startswith("I("):
            raise DataError(
                f"By its name, {shown(name)} has no true zero. {advice}; or, if it does have "
                f"one, write I({name})."
            )


def is_survival(W: Floats) -> bool:
    return bool(((W == 0) | (W == 1)).all())


def rarer(W: Floats) -> int:
    """The number of survivors or of deaths, whichever is less."""
    return int(min(W.sum(), len(W) - W.sum()))
