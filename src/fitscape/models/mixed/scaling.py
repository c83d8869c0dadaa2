"""A model on the engine's scale, where no column's units matter, and the way back."""

from dataclasses import dataclass

import numpy as np

from fitscape._arrays import Floats, Ints
from fitscape.engine.basis import Basis, equal_rows
from fitscape.engine.likelihood.design import Design
from fitscape.engine.likelihood.families import Binomial, Gaussian, NegativeBinomial, Poisson
from fitscape.engine.likelihood.observations import Observations
from fitscape.engine.likelihood.separation import separated_rows
from fitscape.models.mixed.model import Model
from fitscape.models.random.effects import for_engine
from fitscape.tables.errors import EstimationError, OptionError
from fitscape.tables.wording import counted, shown

# A linear predictor at which a row's likelihood is 1 to thirteen places.
_CERTAIN = 30.0


@dataclass(frozen=True, eq=False)
class Scaled:
    """Everything that refits to other responses share."""

    model: Model
    fixed: Basis
    residual: Floats
    """(columns, own): from the residual formula's columns to the engine's."""
    design: Design
    pool: Ints | None
    """Each row's place among the engine's, if equal rows were pooled."""
    recession: Floats | None = None
    """The direction in which the coefficients run off, if fixed effects separate the data."""

    @staticmethod
    def of(model: Model, recession: Floats | None = None) -> "Scaled":
        columns, offset = model.fixed.columns, model.offset
        Zs = [g.unit_columns for g in model.groupings]
        if recession is not None:
            # In the limit the separated rows are certain, and tell nothing of anything else.
            free = ~separated_rows(recession, columns)
            offset = np.where(free, offset, _CERTAIN * np.sign(recession @ columns))
            columns, Zs = columns * free, [Z * free for Z in Zs]
        fixed = Basis.of(columns)
        X, levels = fixed.weights.T @ columns, [g.labels.codes for g in model.groupings]
        if model.family == "gaussian" and len(X) >= len(offset):
            raise EstimationError(
                f"{counted(len(X), 'coefficient')} leave nothing of {counted(len(offset), 'row')} "
                "for a variance. Use fewer terms."
            )

        pool = None
        if model.family in ("binomial", "poisson"):
            pool, first = equal_rows([X, offset[None], *Zs, *(level[None] for level in levels)])
            if pool is not None:
                X, offset, levels = X[:, first], offset[first], [level[first] for level in levels]
                Zs = [Z.take(first, axis=1) for Z in Zs]
        terms = [for_engine(*parts) for parts in zip(model.groupings, levels, Zs, strict=True)]
        offset = np.zeros(len(offset)) if model.family == "gaussian" else offset
        design = Design(X, offset, terms)
        return Scaled(model, fixed, _residual_weights(model), design, pool, recession)

    @property
    def on_log_scale(self) -> bool:
        return self.model.residual is not None and self.model.residual_groups is None

    def observe(self, y: Floats) -> tuple[Observations, Floats, float]:
        """The engine's observations, and what was taken out of y: coefficients, then a unit."""
        model, X = self.model, self.design.X
        if model.family == "gaussian":
            shift = X @ (y - model.offset) / len(y)
            left = y - model.offset - shift @ X
            unit = float(np.sqrt(left @ left / len(y)))
            if unit <= 1e-13 * np.abs(y).max():
                raise EstimationError(
                    f"The fixed effects give {shown(model.response)} exactly, leaving no variance. "
                    "Check that it is not among its own predictors."
                )
            return self._gaussian(left / unit), shift, unit

        def pooled(values: Floats) -> Floats:
            return (
                values if self.pool is None else np.bincount(self.pool, values).astype(np.float64)
            )

        observations: Observations = NegativeBinomial(y)
        trials = model.trials
        if model.family == "binomial":
            observations = Binomial(pooled(y), pooled(trials), Binomial.log_choices(y, trials))
        elif model.family == "poisson":
            observations = Poisson(pooled(y), pooled(trials), -Poisson.log_factorials(y))
        return observations, np.zeros(len(X)), 1.0

    def _gaussian(self, y: Floats) -> Gaussian:
        model, share = self.model, 0.5 if self.model.groupings else 1.0
        if model.residual is None:
            return Gaussian(y, np.ones((1, len(y))), False, np.array([share]))
        design = self.residual.T @ model.residual.columns
        if self.on_log_scale:
            return Gaussian(y, design, True, np.log(share) * design.mean(axis=1))
        return Gaussian(y, np.rint(design), False, np.full(len(design), share))


def _residual_weights(model: Model) -> Floats:
    if model.residual is None:
        return np.ones((1, 1))
    if model.residual_groups is None:
        basis = Basis.of(model.residual.columns)
        if not basis.spans(model.residual.columns, np.ones((1, len(model.y)))):
            raise OptionError(
                "Without an intercept, the residual variance would depend on the units of the "
                "response. Leave the 0 out of residual."
            )
        return basis.weights
    first = np.unique(model.residual_groups.codes, return_index=True)[1]
    return np.asarray(np.linalg.pinv(model.residual.columns[:, first].T), dtype=np.float64)
