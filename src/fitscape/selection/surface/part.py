"""One population's surface, and all that follows from it."""

import re
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from fitscape._arrays import Floats
from fitscape.engine.basis import Basis
from fitscape.engine.estimates import Estimates, bounded
from fitscape.engine.surfaces.averages import Estimate, Points
from fitscape.engine.surfaces.stationary import Search, Stationary
from fitscape.selection.gradients.lande_arnold import lande_arnold
from fitscape.selection.gradients.selection import Selection
from fitscape.selection.population import FEWEST_CLUSTERS, Population, Target
from fitscape.selection.regression import Regression
from fitscape.selection.settings import Uncertainty
from fitscape.selection.surface.choosing import Settings, pursue, solve
from fitscape.selection.surface.solving import Observed, Solved
from fitscape.tables.errors import EstimationError

# The support at which a peak is marked.
LIKELY = 0.8


@dataclass(frozen=True, eq=False)
class Turning:
    """A stationary point, in the traits' own units."""

    kind: str
    place: Estimates
    fitness: Estimates
    inside: bool
    support: float
    """The share of plausible surfaces that have it."""


@dataclass(frozen=True, eq=False)
class Part:
    solved: Solved
    settings: Settings

    @property
    def observed(self) -> Observed:
        return self.solved.observed

    @property
    def population(self) -> Population:
        return self.observed.population

    @cached_property
    def scale(self) -> tuple[Floats, Floats]:
        """The traits' means and SDs."""
        return self.population.x.mean(axis=0), self.population.x.std(axis=0, ddof=1)

    def typical(self, z: Floats) -> Points:
        """With the covariates at their means."""
        covariates, weights = self.observed.points.covariates, self.solved.uncertain
        means = covariates @ weights / weights.sum()
        return Points(z, np.repeat(means[:, None], z.shape[1], axis=1))

    def known(self, covariates: Floats) -> Floats:
        """These, with NaN in rows that the fitted ones cannot speak for, such as another block."""
        fitted = np.vstack([np.ones(len(self.population.W)), self.observed.points.covariates])
        seen = Basis.of(fitted).sees(np.vstack([np.ones(covariates.shape[1]), covariates]))
        return np.where(seen, covariates, np.nan)

    @property
    def label(self) -> str:
        """For an axis."""
        from fitscape.display.style import shortened

        if self.observed.family == "binomial":
            if re.fullmatch("surv.*|alive", self.observed.name.lower()):
                return "Probability of survival"
            return f"Probability that {shortened(self.observed.name, 20)} is 1"
        return f"Expected {shortened(self.observed.name, 28)}"

    @property
    def some_rows(self) -> slice:
        """Enough for a picture."""
        return slice(None, None, 1 + len(self.population.W) // 10_000)

    def refitted(self, y: Floats, rng: np.random.Generator) -> "Part":
        """Ridges are sought afresh. Other splines keep their smoothing."""
        if self.settings.shape == "pursuit":
            return replace(
                self, solved=pursue(self.observed.with_response(y), self.settings, rng, 1)
            )
        return replace(self, solved=self.solved.refit(y))

    def predict(self, points: Points, random: Floats | None = None) -> Estimates:
        solved, values, variances = self.solved, [], []
        with np.errstate(all="ignore"):
            for u, jacobian in solved.estimate.each(points, random):
                values.append(u)
                variances.append(((jacobian @ solved.root) ** 2).sum(axis=1))
            sizes = solved.through_sizes(lambda estimate: estimate.values(points, random))
        variance = np.concatenate(variances) + (0 if sizes is None else (sizes**2).sum(axis=1))
        return bounded(np.concatenate(values), variance, *solved.estimate.link.bounds)

    def mean_fitness(self, shifts: Floats, rows: slice) -> Floats:
        """The landscape, without its errors."""
        with np.errstate(all="ignore"):
            return np.concatenate(
                [self._shifted(shift, rows, self.solved.estimate) for shift in shifts.T]
            )

    def _shifted(self, shift: Floats, rows: slice, estimate: Estimate) -> Floats:
        points = self.observed.points.take(rows)
        values = estimate.values(
            replace(points, z=points.z + shift[:, None]), estimate.random[rows]
        )
        return np.array([values.mean()])

    def landscape(self, shifts: Floats, rows: slice = slice(None)) -> Estimates:
        """Mean fitness when every individual's traits move by each of `shifts`, (k, m), in SDs."""
        solved, points = self.solved, self.observed.points.take(rows)
        found = np.empty((2, shifts.shape[1]))
        for m, shift in enumerate(shifts.T):
            moved = replace(points, z=points.z + shift[:, None])
            mean = partial(self._shifted, shift, rows)
            with np.errstate(all="ignore"):
                runs = solved.estimate.each(moved, solved.estimate.random[rows])
                sums = np.sum([np.append(u.sum(), J.sum(axis=0)) for u, J in runs], axis=0)
                sums /= moved.z.shape[1]
                found[:, m] = sums[0], (solved.errors(sums[None, 1:], mean) ** 2).sum()
        return bounded(found[0], found[1], *solved.estimate.link.bounds)

    @cached_property
    def turnings(self) -> list[Turning]:
        """The highest first. A spline has only those among the data: elsewhere it is a guess."""
        solved = self.solved
        search = Search(solved.shape, solved.estimate.c, self.observed.points.z)
        placed = [(point, search.is_among_the_data(point)) for point in search.points()]
        kept = [(point, inside) for point, inside in placed if inside or not solved.shape.margins]
        return [self._turning(search, *one) for one in kept]

    def _turning(self, search: Search, point: Stationary, inside: bool) -> Turning:
        solved, (means, sds) = self.solved, self.scale
        P = len(solved.estimate.parameters)
        of_shape, wide = np.eye(P)[P - len(solved.shape) :], not solved.shape.ridges
        root = solved.errors(of_shape, lambda estimate: estimate.c, wide=wide)
        support, ends = search.plausible(point, root, self.settings.runner.seed)
        error = sds * np.linalg.norm(search.jacobian(point) @ root, axis=1)
        value, lower, upper = means + sds * np.vstack([point.z, ends])
        place = Estimates(value, error, lower, upper, np.full(len(sds), np.nan))
        return Turning(
            point.kind, place, self.predict(self.typical(point.z[:, None])), inside, support
        )

    @property
    def optimum(self) -> Turning | None:
        """The highest peak that the data support, or failing that the best supported point."""
        peaks = [turning for turning in self.turnings if turning.kind == "peak"]
        sure = [peak for peak in peaks if peak.support >= LIKELY]
        return next(iter(sure), None) or max(
            peaks or self.turnings, key=lambda t: t.support, default=None
        )

    @cached_property
    def shapes(self) -> dict[str, Solved]:
        """Those that can be fitted, for comparing by AIC."""
        found = {}
        for shape in dict.fromkeys(("flat", "linear", "quadratic", "spline", self.settings.shape)):
            try:
                own = shape == self.settings.shape
                found[shape] = (
                    self.solved
                    if own
                    else solve(self.observed, replace(self.settings, shape=shape))
                )
            except EstimationError:
                continue
        return found

    @cached_property
    def least_squares(self) -> Selection:
        """With the jackknife, over the levels of the first random effect if there is one."""
        population, labels = self.population, next(iter(self.observed.random.values()), None)
        if labels and len(labels.levels) >= FEWEST_CLUSTERS:
            population = replace(population, cluster=labels.codes)
        regression = Regression.of(Target(population), quadratic=True)
        return lande_arnold(regression, Uncertainty("jackknife", 0, self.settings.runner))
