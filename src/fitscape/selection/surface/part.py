"""One population's surface, and all that follows from it."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from fitscape._arrays import Floats, Mask
from fitscape.engine.basis import Basis
from fitscape.engine.estimates import Estimates, bounded
from fitscape.engine.surfaces.averages import Estimate, Points
from fitscape.engine.surfaces.links import OneStage
from fitscape.engine.surfaces.stationary import Search, Stationary
from fitscape.models.boundary import CLEAR_VARIANCE
from fitscape.selection.families import fitness_label
from fitscape.selection.gradients.lande_arnold import lande_arnold
from fitscape.selection.gradients.selection import Selection
from fitscape.selection.population import FEWEST_CLUSTERS, Population, Target, rarer
from fitscape.selection.regression import Regression, two_valued
from fitscape.selection.settings import Uncertainty
from fitscape.selection.surface.choosing import solve
from fitscape.selection.surface.pursuit import bend_statistic, pursue
from fitscape.selection.surface.solving import Observed, Settings, Solved
from fitscape.tables.errors import EstimationError

# The support at which a peak is marked.
LIKELY = 0.8
# Noise can bend either way, so a 5% test leaves 2.5% for each.
_CLEAR = 0.975
FEWEST_VALUES = 5
_ROWS_PER_TERM = 5


@dataclass(frozen=True, eq=False)
class Turning:
    """A stationary point, in the traits' own units."""

    kind: str
    place: Estimates
    fitness: Estimates
    inside: bool
    support: float
    """The share of plausible surfaces that have it."""
    is_clear: bool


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

    @cached_property
    def coarse(self) -> Mask:
        """The traits with too few values for the data to say anything of the slopes between."""
        return np.array([len(np.unique(own)) < FEWEST_VALUES for own in self.population.x.T])

    @property
    def guessed(self) -> Mask:
        """Those of them along which the surface bends."""
        bends = self.settings.shape in ("quadratic", "spline")
        return self.coarse & ~two_valued(self.population.x) & bends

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
        return fitness_label(self.observed.name, self.observed.family)

    @property
    def some_rows(self) -> slice:
        """Enough for a picture."""
        return slice(None, None, 1 + len(self.population.W) // 10_000)

    def refitted(self, y: Floats, rng: np.random.Generator) -> "Part":
        """Ridges are sought afresh. Other splines keep their smoothing."""
        observed = self.observed.with_response(y)
        if self.settings.shape == "pursuit":
            return replace(self, solved=pursue(observed, self.settings, rng, 1))
        return replace(self, solved=replace(self.solved.refit(y), observed=observed))

    def unshrunk(self) -> "Part | None":
        """A spline fitted again with its quadratic part free of the penalty, if that can be done.

        The penalty flattens a peak, and gamma with it. For normal traits, gamma rests on just the
        moments that a free quadratic fits exactly, so it no longer depends on the smoothing.
        """
        solved, (k, n) = self.solved, self.observed.points.z.shape
        if self.settings.shape != "spline" or solved.is_cliff:
            return None
        n = rarer(self.population.W) if self.observed.family == "binomial" else n
        enough = n >= _ROWS_PER_TERM * k * (k + 3) / 2
        shape = solved.shape.with_quadratic(np.flatnonzero(~self.coarse).tolist(), products=enough)
        try:
            again = self.observed.solve(shape, solved)
        except EstimationError:
            return None
        return replace(self, solved=again)

    def predict(self, points: Points, random: Floats | None = None) -> Estimates:
        solved, values, variances, link = self.solved, [], [], self.solved.estimate.link
        # One stage has its intervals on its link's scale, where rounding to 1 cannot close them.
        linear = OneStage("gaussian") if isinstance(link, OneStage) else link
        with np.errstate(all="ignore"):
            for u, jacobian in replace(solved.estimate, link=linear).each(points, random):
                values.append(u)
                variances.append(((jacobian @ solved.root) ** 2).sum(axis=1))
            sizes = solved.through_sizes(lambda estimate: estimate.values(points, random))
            variance = np.concatenate(variances) + (0 if sizes is None else (sizes**2).sum(axis=1))
            e = bounded(np.concatenate(values), variance, *linear.bounds)
            if linear is link:
                return e
            (u, slope, _), lower, upper = (link.jets(x[None]) for x in (e.value, e.lower, e.upper))
            return Estimates(u, slope * e.std_error, lower[0], upper[0], e.p_value)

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
        fitness = self.predict(self.typical(point.z[:, None]))
        # Plausible surfaces keep the smoothing, which may itself have been chosen by noise.
        doubted = solved.shape.smooths and point.kind != "saddle" and self._bend < CLEAR_VARIANCE
        is_clear = inside and support >= _CLEAR and not doubted
        return Turning(point.kind, place, fitness, inside, support, is_clear)

    @cached_property
    def _bend(self) -> float:
        return bend_statistic(self.solved)

    @property
    def optimum(self) -> Turning | None:
        """The highest peak that the data support, or failing that the best supported point."""
        peaks = [turning for turning in self.turnings if turning.kind == "peak"]
        sure = [peak for peak in peaks if peak.is_clear] or self.likely_peaks
        others = [turning for turning in self.turnings if turning.is_clear] or peaks
        return next(iter(sure), None) or max(
            others or self.turnings, key=lambda t: t.support, default=None
        )

    @property
    def likely_peaks(self) -> list[Turning]:
        return [t for t in self.turnings if t.kind == "peak" and t.inside and t.support >= LIKELY]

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
        """With the jackknife, over the levels of a random effect if there is one."""
        population, labels = self.population, self.observed.cluster
        if labels and len(labels.levels) >= FEWEST_CLUSTERS:
            population = replace(population, cluster=labels.codes)
        regression = Regression.of(Target(population), quadratic=True)
        return lande_arnold(regression, Uncertainty("jackknife", 0, self.settings.runner))
