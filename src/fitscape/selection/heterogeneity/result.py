"""The result of fs.heterogeneity."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import MappingProxyType

import numpy as np
import pandas as pd

from fitscape.display.account import Account
from fitscape.display.result import Plot, Result
from fitscape.display.tidy import Block, long_table, tests_block
from fitscape.engine.estimates import Estimates
from fitscape.engine.joint_tests import JointTest
from fitscape.models.fitted import Fitted
from fitscape.models.slopes import Slopes
from fitscape.selection.heterogeneity.account import account
from fitscape.selection.heterogeneity.findings import Findings
from fitscape.selection.regression import Pairs
from fitscape.tables.errors import OptionError


@dataclass(frozen=True, repr=False, eq=False)
class Heterogeneity(Result):
    """Whether the level of fitness, and the shape of selection, differ among groups."""

    _found: Findings

    @property
    def fits(self) -> Mapping[str, Fitted]:
        """Each is a result of `mixed` or of `aster`."""
        return MappingProxyType({name: fit.result for name, fit in self._found.fits.items()})

    @property
    def tests(self) -> Mapping[str, JointTest]:
        """Of "level" and "shape"; the latter's parts; and "shape_bootstrap", unless skipped."""
        differences, joint = self._found.differences, self._found.joint
        tests = {"level": differences.level, "shape": differences.shape}
        tests |= {f"shape_{scale}": test for scale, test in differences.shapes.items()}
        if joint:
            tests["shape_bootstrap"] = JointTest(joint.statistic, joint.df, None, joint.p_value)
        return tests

    @property
    def ranges(self) -> list[tuple[float, float]]:
        """Of the trait, in which the groups differ by more than their level."""
        return self._found.ranges

    @property
    def models(self) -> pd.DataFrame:
        """For each fit: df, loglik, aic, delta_aic, weight and cross-validated prediction_error."""
        return self._found.aic.copy()

    @property
    def variances(self) -> pd.DataFrame:
        """Each variance among groups, with its likelihood-ratio test."""
        return self._found.components.copy()

    @property
    def local_error(self) -> pd.DataFrame:
        """Each model's prediction error, summed over the rows around each value of the trait."""
        if len(self._found.traits) > 1:
            raise OptionError("Local error runs along one trait, and there are several.")
        return self._found.validation.local(self._found.rows.plan.x[0])

    @property
    def gradients(self) -> pd.DataFrame:
        """The rows of the tidy table for each group's mean fitness, beta and gamma."""
        return long_table(self._by_group())

    def _slopes(self) -> dict[str | None, Slopes]:
        """Each group's own."""
        found, methods = self._found, self._account().methods
        sds, fitness = found.rows.plan.x.std(axis=1, ddof=1), found.study.request.fitness[0]
        return {
            found.rows.group.levels[g]: Slopes(
                found.traits, e.value, e.covariance, sds, fitness, methods
            )
            for g, e in found.own.items()
        }

    def _by_group(self) -> Iterator[Block]:
        found = self._found
        traits, k, names = found.traits, len(found.traits), found.rows.group.levels
        for name, e in zip(names, found.shrunken, strict=False):
            mean = e.part([0]).tested(np.array([np.nan]))
            yield Block("mean_fitness", found.study.request.fitness, name, mean)
            yield Block("beta", traits, name, e.part(slice(1, 1 + k)))
            yield Block("gamma", Pairs.of(k).names(traits), name, e.part(slice(1 + k, None)))
        for g, e in found.own.items():
            yield Block("least_squares_beta", traits, names[g], e)

    def _blocks(self) -> Iterator[Block]:
        found = self._found
        yield tests_block(self.tests)
        for quantity, values in found.aic.items():
            known = values.dropna()
            yield Block(
                str(quantity), list(known.index), None, Estimates.bare(known.to_numpy(float))
            )
        if len(table := found.components):
            figures = table[["variance", "std_error", "lower", "upper", "p_value"]].to_numpy(float)
            yield Block(
                "variance", list(table["model"] + ": " + table["term"]), None, Estimates(*figures.T)
            )
        yield from self._by_group()
        for quantity, own in (
            ("variance_of_beta", found.variance_of_beta),
            ("environment", found.trends),
        ):
            yield from (
                Block(quantity, [t], None, e) for t, e in zip(found.traits, own, strict=False)
            )
        if optimum := found.optimum:
            yield Block("optimum", optimum.names, None, optimum.estimates)
            yield Block("optimum_ml", optimum.names, None, Estimates.bare(optimum.by_ml))
            for g, name in enumerate(found.rows.group.levels):
                yield Block("optimum", found.traits, name, optimum.each.part([g]))

    def _account(self) -> Account:
        return account(self._found)

    def _plots(self) -> Mapping[str, Plot]:
        from fitscape.selection.heterogeneity.figures import plots

        return plots(self._found)
