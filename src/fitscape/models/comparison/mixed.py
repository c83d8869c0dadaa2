"""Which mixed models can be compared, and which are special cases of others."""

from collections.abc import Mapping

import numpy as np

from fitscape._arrays import Floats
from fitscape.engine.likelihood.fitting import PROPAGATION
from fitscape.models.comparison.nesting import Nested, check_same_rows, random_zeros, spans
from fitscape.models.mixed.analysis import allows_quadrature
from fitscape.models.mixed.fit import Fit
from fitscape.models.mixed.model import Model
from fitscape.models.mixed.result import Mixed
from fitscape.tables.errors import DataError, OptionError
from fitscape.tables.wording import quoted, shown


def aligned(named: Mapping[str, Mixed]) -> tuple[dict[str, Mixed], list[str]]:
    """The fits as they can be compared, and notes on what that took."""
    _check_comparable({name: result._fit for name, result in named.items()})
    return _on_one_approximation(dict(named))


def nested(smaller: Mixed, larger: Mixed) -> Nested | None:
    small, large = smaller._fit.model, larger._fit.model
    families = (small.family, large.family)
    if small.family != large.family and families != ("poisson", "negative_binomial"):
        return None
    moved = np.vstack([small.fixed.columns, small.offset - large.offset])
    if not (spans(large.fixed.columns, moved) and spans(_residual(large), _residual(small))):
        return None
    if (zeros := random_zeros(small.groupings, large.groupings)) is None:
        return None
    return Nested(larger._fit.df - smaller._fit.df, zeros + (small.family != large.family))


def _residual(model: Model) -> Floats:
    return model.residual.columns if model.residual else np.ones((1, len(model.y)))


def _check_comparable(fits: dict[str, Fit]) -> None:
    (name, first), *others = fits.items()
    for other, fit in others:
        both, a, b = f"{shown(name)} and {shown(other)}", first.model, fit.model
        check_same_rows(both, a.rows, b.rows)
        if not (np.array_equal(a.y, b.y) and np.array_equal(a.trials, b.trials)):
            raise DataError(
                f"{both} have different responses ({a.response} and {b.response}), so their "
                "likelihoods cannot be compared. Fit both to one column, on one scale."
            )
        if (a.family == "gaussian") != (b.family == "gaussian"):
            raise OptionError(
                f"{both} cannot be compared: a Gaussian likelihood is a density, and the other a "
                "probability. Judge them by their residuals."
            )
        if first.restricted != fit.restricted:
            raise OptionError(
                f"One of {both} is by REML and one is not. Give both the same method."
            )
        if first.restricted and not _same_fixed_effects(first, fit):
            raise OptionError(
                f"{both} have different fixed effects, so their restricted (REML) likelihoods "
                "cannot be compared. Fit both with method='ml'."
            )


def _same_fixed_effects(a: Fit, b: Fit) -> bool:
    """Even a change of units shifts a restricted likelihood."""
    X, Y = a.scaled.design.X, b.scaled.design.X
    alike = X.shape == Y.shape and np.allclose((X @ Y.T / X.shape[1]) @ Y, X, atol=1e-6)
    sizes = a.scaled.fixed.log_determinant - b.scaled.fixed.log_determinant
    return bool(alike and abs(sizes) < 1e-6 and np.allclose(a.model.offset, b.model.offset))


def _on_one_approximation(named: dict[str, Mixed]) -> tuple[dict[str, Mixed], list[str]]:
    """A fit with no random term is exact, and so goes with any."""
    fits = {name: result._fit for name, result in named.items() if result._fit.model.groupings}
    used = {fit.optimum.nodes for fit in fits.values()}
    if len(used) < 2:
        return named, []
    nodes = max(used) if all(allows_quadrature(fit.model) for fit in fits.values()) else 1
    nodes = PROPAGATION if PROPAGATION in used else nodes
    again = {
        name: Mixed.of(Fit.of(fit.scaled, fit.y, restricted=False, nodes=nodes, start=fit.point))
        for name, fit in fits.items()
        if fit.optimum.nodes != nodes
    }
    named_ways = {1: "Laplace's approximation", PROPAGATION: "expectation propagation"}
    how = named_ways.get(nodes, f"{nodes} nodes of quadrature")
    return named | again, [
        f"So that all share one approximation, {quoted(again)} was refitted with {how}."
    ]
