"""The result of fs.mixed with method="bayes"."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fitscape._arrays import Floats
from fitscape.display.account import Account
from fitscape.display.result import Plot, Result
from fitscape.display.tidy import Block
from fitscape.engine.sampling.summaries import Summary
from fitscape.models.bayes.account import account, cautions
from fitscape.models.bayes.posterior import Posterior, label
from fitscape.models.expressions import names_in
from fitscape.tables.errors import OptionError
from fitscape.tables.reading import load


@dataclass(frozen=True, repr=False, eq=False)
class Bayes(Result):
    """The posterior of a Gaussian mixed model.

    In the tidy table, estimates are posterior means, errors are posterior SDs, and intervals are
    of highest density.
    """

    _posterior: Posterior
    family: ClassVar[str] = "gaussian"
    method: ClassVar[str] = "bayes"

    @staticmethod
    def of(posterior: Posterior) -> "Bayes":
        model = posterior.fit.model
        return Bayes(len(model.y), tuple(cautions(posterior)), model.origin, posterior)

    @property
    def formula(self) -> str:
        return self._posterior.fit.model.formula

    @property
    def converged(self) -> bool:
        """Whether every effective sample size is at least 400, and every R-hat at most 1.01."""
        return self._posterior.shortfall <= 1

    @property
    def dic(self) -> float:
        """The deviance information criterion, given the random effects, as in MCMCglmm."""
        return self._posterior.dic[0]

    @property
    def dic_error(self) -> float:
        """Its Monte Carlo standard error."""
        return self._posterior.dic[2]

    @property
    def draws(self) -> dict[str, Floats]:
        """A (chains, draws) array for each parameter, as ArviZ takes them.

        They are named like "warmth" (a coefficient) and "variance of female:warmth".
        """
        # ArviZ would read a slash as a path.
        return {
            label(key).replace("/", "÷"): draws.copy()
            for key, draws in self._posterior.draws.items()
            if not np.isnan(draws).all()
        }

    @property
    def summary(self) -> pd.DataFrame:
        """By quantity and term: mean, sd, median, lower, upper, mcse, ess_bulk, ess_tail, r_hat."""
        summaries = self._posterior.summaries
        index = pd.MultiIndex.from_tuples(summaries, names=["quantity", "term"])
        return pd.DataFrame(list(summaries.values()), index)

    def summarise(self, draws: ArrayLike) -> "pd.Series[float]":
        """The same figures for something computed from the draws, such as a repeatability."""
        shape = self._posterior.chains.deviance.shape
        if np.shape(draws) != shape or not np.isfinite(values := np.asarray(draws, float)).all():
            raise OptionError(
                f"summarise takes a finite number for each draw, in an array of shape {shape}. "
                "Compute it from the arrays in draws."
            )
        return pd.Series(np.array(Summary.of(values), np.float64), list(Summary._fields))

    def _means(self, quantity: str) -> "pd.Series[float]":
        means = {t: s.mean for (q, t), s in self._posterior.summaries.items() if q == quantity}
        return pd.Series(means, name=quantity, dtype=float)

    @property
    def coefficients(self) -> "pd.Series[float]":
        return self._means("coefficient")

    @property
    def variances(self) -> "pd.Series[float]":
        """Named like "female", "female:temp" (a slope) and "residual"."""
        return self._means("variance")

    @property
    def random(self) -> dict[str, pd.DataFrame]:
        """For each grouping, the posterior mean of the covariance matrix of its effects."""
        draws, labelled = self.random_draws, self._posterior.parameters.variances.matrices()
        return {
            name: pd.DataFrame(draws[name].mean(axis=(0, 1)), matrix.index, matrix.columns)
            for name, matrix in labelled.items()
        }

    @property
    def random_draws(self) -> dict[str, Floats]:
        """The draws of those matrices: (chains, draws, effects, effects)."""
        return self._posterior.matrices()

    def residual_draws(self, new: object = None) -> Floats:
        """(chains, draws, rows): the residual variance in each row of the table `new`.

        A model with one residual variance needs no table, and gives one row.
        """
        fit, own = self._posterior.fit, self._posterior.own
        model = fit.model
        if model.residual is None:
            return fit.spread_at(own, None)
        if new is None:
            raise OptionError(
                f"The residual variance depends on {model.extras.residual}. Give a table of the "
                "values at which you want it."
            )
        table = load(new, names_in([(model.extras.residual or "").strip("~ ")]), individuals=False)
        return fit.spread_at(own, model.residual.coding.for_new(table))

    @property
    def effects(self) -> pd.DataFrame:
        """The posterior mean and SD of each level's effects, which are shrunk towards zero."""
        return self._posterior.effects()

    def _blocks(self) -> Iterable[Block]:
        return self._posterior.blocks().values()

    def _account(self) -> Account:
        return account(self._posterior)

    def _plots(self) -> Mapping[str, Plot]:
        from fitscape.models.bayes.figures import plots

        return plots(self._posterior)
