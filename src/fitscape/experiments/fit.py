"""A model fitted to an experiment, and the same model with drift, on which its errors rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from fitscape._arrays import Floats
from fitscape.engine.estimates import Z95, Estimates, bounded
from fitscape.engine.response import laplace
from fitscape.engine.response import recursion as r
from fitscape.engine.response.forward import redrawn
from fitscape.engine.response.model import RECIPROCALS, Model, Units
from fitscape.engine.response.problem import Peak, Point, Problem
from fitscape.engine.response.series import BETA, N, Q, Series
from fitscape.engine.response.uncertainty import Curvature, curvature, dispersion, profile
from fitscape.experiments.experiment import Experiment, Scaled
from fitscape.experiments.fitting import check_size, peaks_of, transform_of, unsuitable
from fitscape.experiments.moments import Summaries
from fitscape.tables.errors import DataError

_ONE_SIDED = (r.DRIFT, r.LOCI, r.VM, r.KA, r.VME, r.VGE)
_ABOUT_THETA = (r.KG, r.KC, r.S)


@dataclass(frozen=True, eq=False)
class Fit:
    experiment: Experiment
    model: Model
    problem: Problem
    peaks: Sequence[Peak]
    allows_drift: bool
    """Whether errors and ranking are to allow for it."""
    borrowed: tuple[int, ...] = ()
    """Fixed at another fit's estimates, and so free once errors and ranking are at stake."""
    handicap: float = 0.0
    """Taken off the log-likelihood, for a comparison of scales."""

    @staticmethod
    def of(
        experiment: Experiment, model: Model, allows_drift: bool, borrowed: tuple[int, ...] = ()
    ) -> "Fit":
        if reason := unsuitable(experiment, model):
            raise DataError(f"{reason} Use the original scale.")
        scaled = experiment.on(transform_of(model))
        series = scaled.series.but(Q, 1 / experiment.breeders) if model.is_random else scaled.series
        check_size(experiment, model)
        kind = laplace.Laplace if model.needs_laplace else Problem
        given = model.given(scaled.origin, scaled.unit)
        problem = kind(series, model.form, given, model.free, model.tied, bool(model.signed))
        return Fit(experiment, model, problem, peaks_of(problem), allows_drift, borrowed)

    @property
    def p(self) -> Floats:
        return self.peaks[0].p

    @property
    def free(self) -> list[int]:
        return list(self.problem.free)

    @property
    def names(self) -> list[str]:
        return [self.model.names[j] for j in self.free]

    @property
    def scaled(self) -> Scaled:
        return self.experiment.on(transform_of(self.model))

    @cached_property
    def units(self) -> Units:
        return self.model.units(self.scaled.origin, self.scaled.unit)

    @cached_property
    def values(self) -> Floats:
        """Every parameter, in the user's units."""
        return self.units.shown(self.p)

    @property
    def loglik(self) -> float:
        return self.peaks[0].loglik + self.scaled.jacobian(self.problem.series) - self.handicap

    @property
    def df(self) -> int:
        return len(self.free)

    @property
    def aic(self) -> float:
        return 2 * (self.df - self.loglik)

    @cached_property
    def bonus(self) -> float:
        """What converting summaries to this scale adds to any model's log-likelihood."""
        if not (transform_of(self.model) and isinstance(self.experiment.source, Summaries)):
            return 0.0
        heights = []
        for scaled in (self.scaled, self.experiment.on(None)):
            series = scaled.series.among(self.problem.series.varied)
            heights.append(series.saturated + scaled.jacobian(series))
        return heights[0] - heights[1]

    @cached_property
    def point(self) -> Point:
        return self.problem.filtered.at(self.problem.x_of(self.p))

    @cached_property
    def expected(self) -> Floats:
        """VP, VA and mu by line and generation, with no drift, in the user's units."""
        # With nothing measured, the filter has nothing to follow.
        steady = replace(self.problem.filtered, series=self.problem.series.but(N, 0))
        VP, VA, mu = steady.at(steady.x_of(self.p)).rows[2:]
        origin, unit = self.scaled.origin, self.scaled.unit
        return np.array([unit**2 * VP, unit**2 * VA, origin + unit * mu])

    @property
    def standardised(self) -> Floats:
        """The errors of prediction of the means."""
        error, spread = self.point.rows[:2]
        return np.asarray(error / np.sqrt(np.where(self.problem.series.seen, spread, np.nan)))

    @cached_property
    def curvature(self) -> Curvature:
        with np.errstate(all="ignore"):
            return curvature(self.problem, self.p)

    def _changed(self, series: Series, more: tuple[int, ...], rounds: int) -> "Fit":
        form = self.problem.form.copy()
        form[r.FINITE] |= not self.model.is_random
        problem = replace(self.problem, series=series, form=form, free=(*self.free, *more))
        peaks = peaks_of(problem, [peak.p for peak in self.peaks[: 1 + 2 * rounds]], rounds=rounds)
        return replace(self, problem=problem, peaks=peaks, allows_drift=False, borrowed=())

    @cached_property
    def drifting(self) -> "Fit":
        """With each line's mean drifting, and shared founders counted once."""
        if self.model.is_random and not self.experiment.repeated.any():
            return self
        series, n = self.experiment.founders_once(self.problem.series), self.experiment.sizes
        if not self.model.is_random:
            # Dividing by a sample's variance makes a gradient too large, by (n - 1) / (n - 2).
            series = series.but(BETA, series.data[BETA] * (1 - (n > 2) / np.maximum(n - 1, 1)))
        return self._changed(series.but(Q, 1 / self.experiment.breeders), self.borrowed, 1)

    @cached_property
    def shifting(self) -> "Fit":
        """With drift, and an environmental shift in each row, unless the model speaks of those."""
        drifting = self.drifting
        if self.model.is_random or {r.VME, r.VGE} & {*self.free, *self.model.held}:
            return drifting
        near = drifting._changed(drifting.problem.series, (r.VME,), 0)
        small = 2 * (near.loglik - drifting.loglik) < 1
        return near if small else near._changed(near.problem.series, (), 1)

    @property
    def needs_shifts(self) -> bool:
        return 2 * (self.shifting.loglik - self.drifting.loglik) > Z95**2

    @property
    def basis(self) -> "Fit":
        """The fit that gives the errors."""
        if not (self.allows_drift and self.free):
            return self
        return self.shifting if self.needs_shifts else self.drifting

    @cached_property
    def widening(self) -> Floats:
        """Of each parameter's error."""
        return np.sqrt(dispersion(self.basis.problem, self.basis.p))

    @cached_property
    def covariance(self) -> Floats:
        """The basis's, with the distance to it added (Hausman 1978), in the user's units."""
        away, free = self.p - self.basis.p, self.free
        slope = self.units.size.copy()
        with np.errstate(all="ignore"):
            slope[list(RECIPROCALS)] = -(self.values[list(RECIPROCALS)] ** 2)
            slope[[*self.curvature.status, *self.basis.curvature.status]] = np.nan
            own = self.basis.curvature.covariance * np.outer(self.widening, self.widening)
            both = (own + np.outer(away, away)) * np.outer(slope, slope)
        return np.asarray(both[np.ix_(free, free)])

    @cached_property
    def wald(self) -> Estimates:
        """On the log or logit scale, for a parameter with one bound or two."""
        least, most = np.full((2, len(self.p)), [[-np.inf], [np.inf]])
        least[[r.A1, r.E1, r.VM, *_ONE_SIDED]] = 0
        most[[r.KA, *[r.A1] * (self.model.scale == "heritability")]] = 1
        free, variance = self.free, self.covariance.diagonal()
        e = bounded(self.values[free], variance, least[free], most[free])
        ends = np.where(np.isnan(variance), np.nan, [e.lower, e.upper])
        return replace(e, lower=ends[0], upper=ends[1])

    def interval(self, j: int) -> tuple[float, float]:
        """By the basis's profile, stretched if need be to reach this fit's estimate."""
        if self.curvature.status.get(j) == "ridge":
            return np.nan, np.nan
        basis, ends = self.basis, np.tile(self.p, (2, 1))
        error = np.sqrt(basis.curvature.covariance[j, j])
        stride = min(error, 1) if error > 0 else 0.02
        low, high = profile(basis.problem, basis.peaks, j, stride, Z95 * self.widening[j])
        ends[:, j] = min(low, self.p[j]), max(high, self.p[j])
        low, high = sorted(self.units.shown(ends)[:, j])
        return low, high

    def p_value(self, j: int) -> float:
        """Of the likelihood ratio against the model without this parameter's mechanism."""
        tested = (*_ONE_SIDED, r.EPSILON, r.D1, *_ABOUT_THETA * (r.THETA not in self.free))
        if j not in tested or self.curvature.status.get(j) == "ridge":
            return np.nan
        basis = self.basis
        without = peaks_of(basis.problem.holding((j,), r.neutral()), [basis.p])
        if (ratio := 2 * (basis.peaks[0].loglik - without[0].loglik)) < 1e-6:
            return 1.0
        # Where no variance is lost to drift, that within families does not wander.
        ratio /= dispersion(basis.problem, without[0].p if j == r.DRIFT else basis.p)[j]
        return float(chdtrc(1, ratio)) / (1 + (j in _ONE_SIDED))

    @cached_property
    def profiled(self) -> Estimates:
        ends = np.array([self.interval(j) for j in self.free]).reshape(-1, 2)
        return replace(self.wald, lower=ends[:, 0], upper=ends[:, 1])

    @property
    def determined(self) -> Floats:
        """The free parameters, but blank on a ridge."""
        ridge = [self.curvature.status.get(j) == "ridge" for j in self.free]
        return np.where(ridge, np.nan, self.values[self.free])

    @cached_property
    def estimates(self) -> Estimates:
        """Each point of a profile would need Laplace's method many times over."""
        e = self.wald if self.model.needs_laplace else self.profiled
        p_value = np.array([self.p_value(j) for j in self.free])
        return replace(e, value=self.determined, p_value=p_value)

    def draw(self, rng: np.random.Generator) -> Floats:
        series = self.problem.series
        noisy = series.but(Q, 1 / self.experiment.breeders) if self.allows_drift else series
        p = self.p.copy()
        p[r.VME] = self.basis.p[r.VME] if r.VME not in self.free else p[r.VME]
        drawn = redrawn(noisy, p, self.problem.form, rng, self.model.needs_laplace)
        return drawn.but(Q, series.data[Q]).data

    def refit(self, y: Floats) -> "Fit":
        problem = replace(self.problem, series=Series(y, self.problem.series.lengths))
        return replace(self, problem=problem, peaks=peaks_of(problem, [self.p]))
