"""A fitted mixed model, in the user's units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitscape._arrays import Floats
from fitscape.engine.basis import Basis
from fitscape.engine.likelihood import fitting
from fitscape.engine.likelihood.fitting import Optimum, Start
from fitscape.engine.likelihood.laplace import Laplace, NoMode
from fitscape.engine.likelihood.separation import recession, separated_rows
from fitscape.engine.likelihood.uncertainty import Uncertainty
from fitscape.models.mixed.model import Model
from fitscape.models.mixed.response import Distribution
from fitscape.models.mixed.scaling import Scaled
from fitscape.models.random.effects import RandomEffects
from fitscape.tables.errors import ConvergenceError, EstimationError
from fitscape.tables.wording import quoted, shown

_FAR = 40.0
_RUNAWAY = 2500  # an SD of 50 on the scale of the link


@dataclass(frozen=True, eq=False)
class Fit:
    scaled: Scaled
    y: Floats
    optimum: Optimum
    shift: Floats
    unit: float
    unsettled: float = 0.0
    """How much more nodes would still change the likelihood, if they were chosen by the fit."""

    @staticmethod
    def of(
        scaled: Scaled,
        y: Floats,
        *,
        restricted: bool,
        nodes: int | None,
        start: Laplace | Start | None = None,
    ) -> "Fit":
        """With `nodes` None, as many as make the likelihood stable."""
        observations, shift, unit = scaled.observe(y)
        change = 0.0
        try:
            if nodes is None:
                optimum, change = fitting.fit_by_quadrature(scaled.design, observations)
            else:
                optimum = fitting.fit(
                    scaled.design, observations, restricted=restricted, nodes=nodes, start=start
                )
        except np.linalg.LinAlgError as error:
            if not isinstance(error, NoMode) or scaled.recession is not None:
                raise _failure() from None
            limit = Scaled.of(scaled.model, _find_recession(scaled, y))
            return Fit.of(limit, y, restricted=restricted, nodes=nodes)
        fit = Fit(scaled, y, optimum, shift, unit, change)
        if scaled.model.family != "gaussian":
            fit.random.check_bounded(_RUNAWAY)
        return fit

    def refit(self, y: Floats, *, held: bool = False) -> "Fit":
        """The same model for another response, with all symbolic work reused.

        A restricted fit can have its variances `held`.
        """
        same, point = self.scaled.recession is None, self.point
        start = Start(point.theta, point.own, point.eta, held) if same else None
        scaled = self.scaled if same else Scaled.of(self.model)
        return Fit.of(scaled, y, restricted=self.restricted, nodes=self.optimum.nodes, start=start)

    @property
    def model(self) -> Model:
        return self.scaled.model

    @property
    def point(self) -> Laplace:
        return self.optimum.point

    @property
    def restricted(self) -> bool:
        return self.point.problem.restricted

    @cached_property
    def loglik(self) -> float:
        n, p = len(self.y), len(self.scaled.design.X) * self.restricted
        basis = self.scaled.fixed.log_determinant * self.restricted
        return float(self.point.loglik - (n - p) * np.log(self.unit) - basis)

    @cached_property
    def random(self) -> RandomEffects:
        groupings = self.model.groupings
        return RandomEffects(groupings, [self.unit * g.weights for g in groupings], self.optimum)

    @property
    def uncertainty(self) -> Uncertainty:
        return self.random.uncertainty

    @cached_property
    def df(self) -> int:
        """Every variance counts, zero or not; so does a coefficient that is infinite."""
        separated = self.scaled.recession is not None
        basis = Basis.of(self.model.fixed.columns) if separated else self.scaled.fixed
        hidden = len(self.uncertainty.hidden)
        return len(basis.kept) + len(self.point.theta) + len(self.point.own) - hidden

    @cached_property
    def beta(self) -> Floats:
        """With zero for a column that was left out."""
        return self.scaled.fixed.weights @ (self.shift + self.unit * self.point.beta)

    @property
    def far_beta(self) -> Floats:
        """With any that run off so far out that the rows which they separate are certain."""
        direction = self.scaled.recession
        return self.beta if direction is None else self.beta + _FAR * direction

    @cached_property
    def beta_covariance(self) -> Floats:
        weights = self.scaled.fixed.weights * self.unit
        return weights @ self.uncertainty.beta @ weights.T

    def fixed_part(self, columns: Floats) -> Floats:
        """X beta: infinite where the fixed effects separate, and NaN where they cannot tell."""
        eta, direction = self.beta @ columns, self.scaled.recession
        push = np.zeros(len(eta)) if direction is None else direction @ columns
        limit = np.where(np.abs(push) > 1e-6, np.copysign(np.inf, push), np.nan)
        return np.where(self.scaled.fixed.sees(columns), eta, limit)

    def spread(self, residual_columns: Floats | None) -> Floats | float:
        """The residual variance of these rows, or 1 / size."""
        own = self.point.own
        if residual_columns is None:
            return float(self.spread_at(own, None)[0]) if len(own) else 0.0
        return self.spread_at(own, residual_columns)

    def spread_at(self, own: Floats, residual_columns: Floats | None) -> Floats:
        """The same, as (..., rows), for other values (..., k) of the family's own parameters."""
        if residual_columns is None:
            return self.unit**2 * own
        linear = own @ self.scaled.residual.T @ residual_columns
        return self.unit**2 * (np.exp(linear) if self.scaled.on_log_scale else linear)

    def distribution(self, effects: list[Floats] | None = None) -> Distribution:
        """Of the rows that were fitted, given each term's effects: by default their modes."""
        model = self.model
        eta = model.offset + self.fixed_part(model.fixed.columns)
        eta = sum(self.random.on_rows(self.random.placed, effects).values(), start=eta)
        spread = self.spread(model.residual.columns if model.residual else None)
        return Distribution(model.family, eta, model.trials, spread)

    def draw(self, rng: np.random.Generator, *, new_effects: bool = True) -> Floats:
        return self.distribution(self.random.draw(rng) if new_effects else None).draw(rng)


def _failure() -> ConvergenceError:
    return ConvergenceError(
        "The fit did not converge, so no estimates are given. Look for extreme values in the "
        "response or the offset, or try a simpler model."
    )


def _find_recession(scaled: Scaled, y: Floats) -> Floats:
    model = scaled.model
    if model.family == "gaussian":
        raise _failure()
    top = model.trials if model.family == "binomial" else np.inf
    weights, columns = scaled.fixed.weights, model.fixed.columns
    direction = weights @ recession(weights.T @ columns, (y == top) * 1.0 - (y == 0))
    separated = separated_rows(direction, columns)
    if not separated.any():
        raise _failure()
    if separated.all():
        used = np.abs(direction) * scaled.fixed.sizes > 1e-6
        raise EstimationError(
            f"No estimate exists: {quoted(np.array(model.fixed.names)[used])} predict "
            f"{shown(model.response)} perfectly in every row (complete separation). Use fewer "
            "terms, or more data."
        )
    return direction
