"""A fit's parameters by name, with errors, and intervals that respect their bounds."""

from functools import cached_property

import numpy as np

from fitscape._arrays import Floats
from fitscape.display.tidy import Block
from fitscape.engine.estimates import Estimates
from fitscape.engine.likelihood.uncertainty import (
    satterthwaite_df,
    sensitivities,
)
from fitscape.models.mixed.fit import Fit
from fitscape.models.random.variances import Own, Variances


class Parameters:
    def __init__(self, fit: Fit) -> None:
        self.fit, self.model = fit, fit.model

    @cached_property
    def beta(self) -> tuple[Floats, Floats]:
        """And its covariance. NaN for an aliased column, and infinite for one that separates."""
        fit, basis = self.fit, self.fit.scaled.fixed
        value, missing = fit.beta.copy(), np.ones(len(fit.beta), bool)
        missing[basis.kept] = False
        value[missing] = np.nan
        if (direction := fit.scaled.recession) is not None:
            runs_off = np.abs(direction) * basis.sizes > 1e-6
            missing |= np.abs(basis.null).max(axis=1, initial=0) > 1e-7
            value[missing] = np.where(runs_off, np.copysign(np.inf, direction), np.nan)[missing]
        if len(hidden := fit.uncertainty.hidden):
            # A factor that is both fixed and random leaves its coefficients' errors unknown too.
            moves = np.linalg.norm(self._sensitivities @ hidden.T, axis=1)
            missing |= moves > 1e-4 * np.linalg.norm(self._sensitivities, axis=1)
        V = np.where(missing | missing[:, None], np.nan, fit.beta_covariance)
        return value, V

    @cached_property
    def coefficients(self) -> Estimates:
        return Estimates.from_variance(*self.beta, self.df)

    @cached_property
    def _sensitivities(self) -> Floats:
        return sensitivities(self.fit.point, self.fit.scaled.fixed.weights)

    @cached_property
    def df(self) -> Floats:
        return satterthwaite_df(self._sensitivities, self.fit.uncertainty.variances)

    @cached_property
    def variances(self) -> Variances:
        fit, family = self.fit, self.model.family
        names = ["overdispersion" if family == "negative_binomial" else "residual"]
        names *= len(fit.point.own)
        if groups := self.model.residual_groups:
            names = [f"residual[{level}]" for level in groups.levels]
        within = len(fit.y) - fit.scaled.design.size
        own = Own(
            names,
            1 if fit.scaled.on_log_scale else fit.unit**2,
            within if within > 0 else len(fit.y) - 1,
            family == "gaussian" and not fit.scaled.on_log_scale,
        )
        return Variances(fit.random, own)

    def blocks(self) -> dict[str, Block]:
        """Those that the model has, by quantity."""
        coefficients = Block("coefficient", self.model.fixed.names, None, self.coefficients)
        blocks = [coefficients, *self.variances.blocks()]
        if self.fit.scaled.on_log_scale:
            blocks.append(self._log_residual())
        if self.model.family == "negative_binomial":
            blocks.append(self._size())
        return {block.quantity: block for block in blocks if len(block.terms)}

    def _log_residual(self) -> Block:
        fit, design = self.fit, self.model.residual
        assert design
        weights, k = fit.scaled.residual, len(fit.point.theta)
        constant = 2 * np.log(fit.unit) * (weights.T @ design.columns).mean(axis=1)
        value = np.where(weights.any(axis=1), weights @ (fit.point.own + constant), np.nan)
        V = weights @ fit.uncertainty.variances[k:, k:] @ weights.T
        return Block("log_residual", design.names, None, Estimates.from_variance(value, V, np.inf))

    def _size(self) -> Block:
        kappa = self.variances.estimates.part([-1])
        with np.errstate(divide="ignore"):
            size, error = (
                1 / kappa.value,
                np.where(kappa.value, kappa.std_error / kappa.value**2, np.nan),
            )
            estimates = Estimates(size, error, 1 / kappa.upper, 1 / kappa.lower, kappa.p_value)
        return Block("size", [self.model.response], None, estimates)
