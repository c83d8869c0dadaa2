"""The result of fs.reaction_norms."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import MappingProxyType

import pandas as pd

from fitscape.display.account import Account, figure
from fitscape.display.result import Plot, Result
from fitscape.display.tidy import FIGURES, Block, as_columns, tests_block
from fitscape.engine.estimates import Estimates
from fitscape.engine.joint_tests import JointTest
from fitscape.tables.errors import OptionError
from fitscape.variation.norms.account import account
from fitscape.variation.norms.findings import Findings


@dataclass(frozen=True, repr=False, eq=False)
class ReactionNorms(Result):
    """Whether individuals differ in plasticity, under several models of the residual variance."""

    _found: Findings

    @property
    def fits(self) -> Mapping[str, Result]:
        """Results of `mixed`, named like "similar_5_intercepts" and "similar_5_slopes"."""
        return MappingProxyType(self._found.results)

    @property
    def fit(self) -> Result:
        """The model with slopes on which the verdict rests; with a pedigree, split by it."""
        return self.fits[self._found.best_name]

    @property
    def tests(self) -> Mapping[str, JointTest]:
        """Of "slope" and of one "residual" variance; maybe "within_and_among", "genetic_slope"."""
        return MappingProxyType(self._found.tests)

    @property
    def sensitivity(self) -> pd.DataFrame:
        """The variance of slopes, and its test, under each residual structure."""
        return self._found.sensitivity.copy()

    @property
    def models(self) -> pd.DataFrame:
        """For each fit: df, loglik, aic and delta_aic; or, if sampled, dic and delta_dic."""
        return self._found.models.copy()

    @property
    def parsimonious(self) -> str:
        """The fit that the rule of Ramakers et al. (2020) chooses."""
        return self._found.parsimonious

    @property
    def repeatability(self) -> pd.DataFrame:
        """In each environment, with the parts of the variance there."""
        return self._along("repeatability")

    @property
    def heritability(self) -> pd.DataFrame:
        """Likewise, with a pedigree."""
        if not self._found.genetic:
            raise OptionError("Heritability needs relatives. Give pedigree.")
        return self._along("heritability")

    def _along(self, share: str) -> pd.DataFrame:
        found = self._found
        figures = as_columns(found.shares[share])[:, :4]
        index = pd.Index(found.gradient.x, name=found.x_name)
        return pd.DataFrame(figures, index, list(FIGURES[:4])).assign(**found.parts)

    @property
    def shrunken_slopes(self) -> pd.DataFrame:
        """Each individual's predicted slope, and the error of its departure from the mean.

        They are shrunk towards the mean slope, and are not data for an analysis of selection.
        """
        fit = self._found.pairs[self._found.verdict].slopes
        count = len(self._found.records.individual.levels)
        modes = fit.random.table(1)[count:].set_index("level")
        table = modes[["estimate", "std_error"]].rename_axis(self._found.records.columns.individual)
        return table.assign(estimate=table["estimate"] + fit.beta[1])

    def _blocks(self) -> Iterator[Block]:
        found = self._found
        yield tests_block(found.tests)
        yield from found.blocks(found.best_name).values()
        table = found.sensitivity[["slope_variance", *FIGURES[1:]]]
        yield Block("slope_variance", list(table.index), None, Estimates(*table.to_numpy(float).T))
        for quantity, values in found.models.items():
            yield Block(
                str(quantity), list(found.fits), None, Estimates.bare(values.to_numpy(float))
            )
        places = [f"{found.x_name} = {figure(x, 4)}" for x in found.gradient.x]
        yield from (Block(name, places, None, e) for name, e in found.shares.items())
        if found.raw_trend:
            yield Block("variance_trend", [found.x_name], None, found.raw_trend)

    def _account(self) -> Account:
        return account(self._found)

    def _plots(self) -> Mapping[str, Plot]:
        from fitscape.variation.norms.figures import plots

        return plots(self._found)
