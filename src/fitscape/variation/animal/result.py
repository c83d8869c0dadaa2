"""The result of fs.animal_model."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fitscape._arrays import Floats
from fitscape.display.account import Account
from fitscape.display.result import Plot, Result
from fitscape.display.tidy import Block, tests_block
from fitscape.engine.joint_tests import JointTest
from fitscape.variation.animal.account import account, methods
from fitscape.variation.animal.genetics import Genetics
from fitscape.variation.evolvability import Evolvability, evolvability
from fitscape.variation.g_matrix import GMatrix, Phenotypes


@dataclass(frozen=True, repr=False, eq=False)
class AnimalModel(Result):
    """The parts of the traits' variances and covariances, in their own units."""

    _genetics: Genetics

    @property
    def traits(self) -> tuple[str, ...]:
        return self._genetics.traits

    def _square(self, weights: Floats) -> pd.DataFrame:
        return pd.DataFrame(self._genetics.fit.derived.value(weights), self.traits, self.traits)

    @property
    def G(self) -> pd.DataFrame:
        """Additive genetic variances and covariances."""
        return self.components["additive"]

    @property
    def P(self) -> pd.DataFrame:
        """The sum of all the components, which leaves out what the covariates explain."""
        return self._square(self._genetics.total)

    @property
    def components(self) -> dict[str, pd.DataFrame]:
        """A matrix for "additive", any "permanent", each of `random`, and "residual"."""
        return {name: self._square(own) for name, own in self._genetics.fit.selectors.items()}

    def _series(self, quantity: str) -> "pd.Series[float]":
        block = self._genetics.blocks[quantity]
        return pd.Series(block.estimates.value, list(block.terms), name=quantity, copy=True)

    @property
    def heritability(self) -> "pd.Series[float]":
        """For a trait with two values, that of its liability."""
        return self._series("heritability")

    @property
    def genetic_correlations(self) -> pd.DataFrame:
        G = self.G.to_numpy()
        with np.errstate(all="ignore"):
            r = np.clip(G / np.sqrt(np.outer(G.diagonal(), G.diagonal())), -1, 1)
        return pd.DataFrame(r, self.traits, self.traits)

    @property
    def tests(self) -> dict[str, JointTest]:
        """For each trait, the likelihood-ratio test that it has additive variance."""
        return dict(self._genetics.tests)

    @property
    def coefficients(self) -> "pd.Series[float]":
        return self._series("coefficient")

    @property
    def breeding_values(self) -> pd.DataFrame:
        """For each trait and each relative, recorded or not: estimate, std_error and accuracy.

        They are shrunken predictions, and not data for an analysis of selection or of trends.
        """
        ids = self._genetics.fit.records.related.levels
        names = pd.MultiIndex.from_product([self.traits, ids], names=["trait", "id"])
        figures = np.reshape(self._genetics.breeding_values, (3, -1)).T
        return pd.DataFrame(figures, names, ["estimate", "std_error", "accuracy"]).reset_index()

    @property
    def loglik(self) -> float:
        """Restricted, with all its constants."""
        return self._genetics.fit.loglik

    @property
    def df(self) -> int:
        return self._genetics.fit.df

    @property
    def aic(self) -> float:
        """Comparable only among fits with the same traits, rows and covariates."""
        return 2 * (self.df - self.loglik)

    def evolvability(self, beta: object = None, *, scale: str = "sd") -> Evolvability:
        """The measures of Hansen and Houle (2008), averaged over all directions of selection.

        Parameters
        ----------
        beta
            A direction to measure along too: a result with gradients, or numbers by trait.
        scale
            For traits in units of their phenotypic "sd", of their "mean", which needs a true
            zero, or in their own ("none").
        """
        return evolvability(self._g_matrix(), beta, scale, self)

    def _g_matrix(self) -> GMatrix:
        fit, y = self._genetics.fit, self._genetics.fit.records.y
        weights = fit.selectors["additive"]
        sds = np.sqrt(self.P.to_numpy().diagonal())
        return GMatrix(
            self.traits,
            fit.derived.value(weights),
            fit.derived.draws(weights),
            Phenotypes(
                np.nanmean(y, axis=1), np.nanstd(y, axis=1, ddof=1), np.nanmin(y, axis=1), sds
            ),
            methods(self._genetics),
        ).checked()

    def _blocks(self) -> Iterable[Block]:
        return [*self._genetics.blocks.values(), tests_block(self.tests)]

    def _account(self) -> Account:
        return account(self._genetics)

    def _plots(self) -> Mapping[str, Plot]:
        from fitscape.variation.animal.figures import plots

        return plots(self._genetics)
