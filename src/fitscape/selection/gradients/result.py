"""The result of fs.gradients."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fitscape._arrays import Floats
from fitscape.display.account import Account
from fitscape.display.result import Plot, Result
from fitscape.display.tidy import Block
from fitscape.engine.estimates import MOST_COVARIED, Estimates
from fitscape.engine.joint_tests import JointTest
from fitscape.engine.replicates import DEFAULT_SEED
from fitscape.models.slopes import Slopes, units_on
from fitscape.selection.describing import Study
from fitscape.selection.gradients.account import account
from fitscape.selection.gradients.selection import Components, Findings, Model, Selection
from fitscape.tables.errors import OptionError

if TYPE_CHECKING:
    from fitscape.selection.canonical.result import Canonical


@dataclass(frozen=True, repr=False, eq=False)
class Gradients(Result):
    """Selection differentials and gradients.

    With `by`, the attributes describe the common gradient, and `groups` holds each group's own.
    """

    _study: Study
    _selection: Selection
    _name: str | None = None
    _groups: dict[str, "Gradients"] = field(default_factory=dict)
    _groups_differ: JointTest | None = None

    @property
    def groups(self) -> Mapping[str, "Gradients"]:
        return MappingProxyType(self._groups)

    @property
    def traits(self) -> tuple[str, ...]:
        return self._study.request.traits

    @property
    def scale(self) -> str:
        return self._study.scaling.scale

    @property
    def mean_fitness(self) -> float:
        return float(self._selection.target.W.mean())

    @property
    def trait_means(self) -> "pd.Series[float]":
        return self._by_trait(self._selection.target.x.mean(axis=0), "mean")

    @property
    def trait_sds(self) -> "pd.Series[float]":
        """With several groups that each have their own scale, pooled within them."""
        return self._by_trait(self._selection.trait_sds(), "sd")

    @property
    def opportunity(self) -> float:
        """The variance of relative fitness."""
        return float(self._selection.estimates["opportunity"].value[0])

    @property
    def differentials(self) -> "pd.Series[float]":
        """cov(z, w): direct and indirect selection together."""
        return self._by_trait(self._selection.estimates["differential"].value, "differential")

    @property
    def beta(self) -> "pd.Series[float]":
        """Directional gradients, from the linear model."""
        return self._by_trait(self._selection.estimates["beta"].value, "beta")

    @property
    def beta_covariance(self) -> pd.DataFrame | None:
        """The sampling covariance of beta; None past 2,000 traits."""
        V = self._selection.estimates["beta"].covariance
        return None if V is None else self._square(V)

    @property
    def gamma(self) -> pd.DataFrame | None:
        """Quadratic gradients, the diagonal already doubled; None if a note says it is missing."""
        selection, factors = self._selection, self.gamma_factors
        if "gamma" in selection.estimates:
            values = selection.estimates["gamma"].value
            return self._square(selection.pairs.matrix(values, len(self.traits)))
        if factors and len(self.traits) > MOST_COVARIED:
            raise OptionError(
                f"Gamma for {len(self.traits):,} traits is too large to write out. Take the rows "
                "that you need from E, Gamma = result.gamma_factors: gamma is E @ Gamma @ E.T."
            )
        return factors[0] @ factors[1] @ factors[0].T if factors else None

    @property
    def gamma_factors(self) -> tuple[pd.DataFrame, pd.DataFrame] | None:
        """With components, E and Gamma such that gamma = E @ Gamma @ E.T."""
        components = self._selection.components
        if components is None or components.Gamma is None:
            return None
        E = self.eigenvectors
        return E, pd.DataFrame(components.Gamma, E.columns, E.columns, copy=True)

    @property
    def vif(self) -> "pd.Series[float] | None":
        """Variance inflation factors; None with components or ridge."""
        vif = self._selection.vif
        return None if vif is None else self._by_trait(vif, "vif")

    @property
    def linear(self) -> Model | None:
        """The linear model behind beta (on the scores, with components)."""
        return self._selection.linear

    @property
    def quadratic(self) -> Model | None:
        """The quadratic model behind gamma. Its linear terms are not beta."""
        return self._selection.quadratic

    @property
    def tests(self) -> Mapping[str, JointTest]:
        """Those of "groups_differ", "nonlinear" and "dropped_components" that apply."""
        between = {"groups_differ": self._groups_differ} if self._groups_differ else {}
        return between | self._selection.tests

    @property
    def eigenvalues(self) -> "pd.Series[float]":
        """The variance of every principal component of the standardised traits."""
        values = self._components.eigenvalues
        return pd.Series(values, _component_names(len(values)), name="eigenvalue", copy=True)

    @property
    def eigenvectors(self) -> pd.DataFrame:
        """The kept components, as unit columns with their largest element positive."""
        E = self._components.axes
        return pd.DataFrame(E, list(self.traits), _component_names(E.shape[1]), copy=True)

    @property
    def path(self) -> pd.DataFrame:
        """For each number of components: cv_error, variance_kept and dropped_p_value."""
        path = self._components.path
        columns = {
            "cv_error": path.error,
            "variance_kept": path.variance_kept,
            "dropped_p_value": path.dropped_p_value,
        }
        return pd.DataFrame(columns, self._path_index(), copy=True).dropna(axis=1, how="all")

    @property
    def beta_path(self) -> pd.DataFrame:
        """Beta for each number of components."""
        beta = self._components.path.beta
        return pd.DataFrame(beta, self._path_index(), list(self.traits), copy=True)

    def canonical(
        self,
        replicates: int | None = None,
        *,
        shuffle: str | None = None,
        seed: int = DEFAULT_SEED,
        n_jobs: int | None = None,
    ) -> "Canonical":
        """Rotate gamma to the axes along which fitness curves most, and test each.

        Parameters
        ----------
        replicates
            The number of permutations; 9,999 by default.
        shuffle
            What a permutation changes: "signs" flips the residuals of the linear model, "residuals"
            shuffles them, and "fitness" shuffles fitness itself (Reynolds et al. 2010).
        """
        from fitscape.selection.canonical.analysis import canonical

        return canonical(self, self._findings(), replicates, shuffle, seed, n_jobs)

    @property
    def _components(self) -> Components:
        if self._selection.components is None:
            raise OptionError("This result has no components. Set components to get them.")
        return self._selection.components

    def _path_index(self) -> "pd.Index[Any]":
        amounts = self._components.path.amounts
        if self._components.shrinkage.kind == "ridge":
            return pd.Index(amounts, name="ridge", copy=True)
        return pd.Index(amounts.astype(np.int64), name="components")

    def _by_trait(self, values: Floats, name: str) -> "pd.Series[float]":
        return pd.Series(values, list(self.traits), name=name, copy=True)

    def _square(self, matrix: Floats) -> pd.DataFrame:
        return pd.DataFrame(matrix, list(self.traits), list(self.traits), copy=True)

    def _slopes(self) -> dict[str | None, Slopes]:
        units = units_on(self.scale, self._selection.target.x.mean(0), self._selection.trait_sds())
        beta, fitness = self._selection.estimates["beta"], self._study.request.fitness[0]
        own = Slopes(
            self.traits, beta.value, beta.covariance, units, fitness, self._account().methods
        )
        return {None: own} | {name: group._slopes()[None] for name, group in self._groups.items()}

    def _findings(self) -> Findings:
        groups = {name: group._selection for name, group in self._groups.items()}
        return Findings(self._study, self._selection, self._name, groups, self._groups_differ)

    def _blocks(self) -> Iterator[Block]:
        findings = self._findings()
        for quantity in ("beta", "gamma", "differential", "quadratic_differential", "opportunity"):
            yield from findings.blocks(quantity)
        yield from findings.blocks("coefficient")
        for term, group, test in findings.tests():
            figures = Estimates.bare(np.array([test.statistic]))
            yield Block("test", [term], group, figures.tested(np.array([test.p_value])))
        for group, selection in findings.parts():
            target = selection.target
            plain = [
                ("vif", self.traits, selection.vif),
                ("trait_mean", self.traits, target.x.mean(axis=0)),
                ("trait_sd", self.traits, selection.trait_sds()),
                ("mean_fitness", self._study.request.fitness, np.array([target.W.mean()])),
                ("n", ["rows"], np.array([float(target.n)])),
            ]
            for quantity, terms, values in plain:
                if values is not None:
                    yield Block(quantity, terms, group, Estimates.bare(values))

    def _account(self) -> Account:
        return account(self._findings())

    def _plots(self) -> Mapping[str, Plot]:
        from fitscape.selection.gradients.figures import plots

        return plots(self._findings())


def _component_names(count: int) -> list[str]:
    return [f"PC{m + 1}" for m in range(count)]
