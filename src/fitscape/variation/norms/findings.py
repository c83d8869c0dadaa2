"""A whole analysis of reaction norms, as its tables, words and figures need it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from fitscape._arrays import Floats
from fitscape.engine.environments import parsimonious
from fitscape.engine.estimates import Estimates
from fitscape.engine.joint_tests import JointTest
from fitscape.engine.meta import trend
from fitscape.models.mixed.fit import Fit
from fitscape.models.mixed.parameters import Parameters
from fitscape.models.mixed.result import Mixed
from fitscape.variation.derived import Derived
from fitscape.variation.norms.gradient import Gradient
from fitscape.variation.norms.models import OF_THE_PAPER, SLOPE_VARIANCE, Pair
from fitscape.variation.norms.records import Records, means_by


@dataclass(frozen=True, eq=False)
class Findings:
    records: Records
    within: bool
    mean_phenotype: bool
    pairs: dict[str, Pair]
    verdict: str
    """The structure on which the headline rests."""
    genetic: dict[str, Fit]

    @property
    def x_name(self) -> str:
        columns = self.records.columns
        return f"mean {columns.trait}" if self.mean_phenotype else columns.environment

    @cached_property
    def fits(self) -> dict[str, Mixed]:
        return {
            f"{structure}_{kind}": Mixed.of(fit)
            for structure, pair in self.pairs.items()
            for kind, fit in pair._asdict().items()
        } | {name: Mixed.of(fit) for name, fit in self.genetic.items()}

    @property
    def best_name(self) -> str:
        return f"{self.verdict}{'_genetic' * bool(self.genetic)}_slopes"

    @property
    def best(self) -> Parameters:
        return self.fits[self.best_name]._parameters

    @cached_property
    def tests(self) -> dict[str, JointTest]:
        tests = {"slope": self.pairs[self.verdict].test()}
        if self.genetic:
            pair = Pair(self.genetic[f"{self.verdict}_genetic_intercepts"], self.best.fit)
            tests["genetic_slope"] = pair.test(len(pair.slopes.point.theta) - 1)
        if {"homogeneous", "each"} <= self.pairs.keys():
            small, large = self.pairs["homogeneous"].slopes, self.pairs["each"].slopes
            if (df := large.df - small.df) > 0:
                statistic = max(2 * (large.loglik - small.loglik), 0)
                tests["residual"] = JointTest(statistic, df, None, float(chdtrc(df, statistic)))
        beta, V = self.best.beta
        if self.within and np.isfinite(beta[1:3]).all():
            variance = np.array([V[1, 1] + V[2, 2] - 2 * V[1, 2]])
            # It rests on the individuals' mean environments, as the second slope does.
            e = Estimates.from_variance(beta[2:3] - beta[1], variance, self.best.df[2])
            statistic = float(e.value[0] ** 2 / variance[0])
            tests["within_and_among"] = JointTest(statistic, 1, None, float(e.p_value[0]))
        return tests

    def slope_variance(self, structure: str) -> Estimates:
        variances = self.fits[f"{structure}_slopes"]._parameters.variances
        return variances.estimates.part([SLOPE_VARIANCE])

    @cached_property
    def sensitivity(self) -> pd.DataFrame:
        rows = []
        for structure, pair in self.pairs.items():
            e, test = self.slope_variance(structure), pair.test()
            figures = e.value[0], e.std_error[0], e.lower[0], e.upper[0], test.statistic
            of_paper = chdtrc(1, test.statistic)
            rows.append([len(pair.slopes.point.own), *figures, test.p_value, of_paper])
        names = ["residual_parameters", "slope_variance", "std_error", "lower", "upper"]
        return pd.DataFrame(
            rows, list(self.pairs), [*names, "statistic", "p_value", "p_chi_square"]
        )

    @cached_property
    def models(self) -> pd.DataFrame:
        figures = [(fit.df, fit.loglik, fit.aic) for fit in self.fits.values()]
        table = pd.DataFrame(figures, list(self.fits), ["df", "loglik", "aic"])
        return table.assign(delta_aic=table["aic"] - table["aic"].min())

    @cached_property
    def parsimonious(self) -> str:
        """Among the paper's structures, if they were fitted."""
        table = self.models
        table = table.drop(list(self.genetic))
        of_paper = table[table.index.str.startswith(OF_THE_PAPER)]
        table = of_paper if len(of_paper) else table
        aic, df = table[["aic", "df"]].to_numpy(float).T
        return str(table.index[parsimonious(aic, df, 2)])

    @cached_property
    def gradient(self) -> Gradient:
        return Gradient.of(self.best.model, self.best.variances.entries, self.records, self.within)

    @cached_property
    def _derived(self) -> Derived:
        return Derived(self.best.variances)

    @property
    def parts(self) -> dict[str, Floats]:
        return {name: self._derived.value(own) for name, own in self.gradient.weights.items()}

    @cached_property
    def shares(self) -> dict[str, Estimates]:
        """Repeatability and, with a pedigree, heritability."""
        return {name: self._derived.share(*own) for name, own in self.gradient.shares.items()}

    @cached_property
    def raw(self) -> tuple[Floats, Floats, Floats]:
        """Of environments with three records or more: x, the trait's variance, and their size."""
        records, codes = self.records, self.records.environment
        squares = np.bincount(codes, (records.y - means_by(codes, records.y)[codes]) ** 2)
        kept = records.sizes > 2
        sizes = records.sizes[kept].astype(np.float64)
        return records.values[kept], squares[kept] / (sizes - 1), sizes

    @cached_property
    def raw_trend(self) -> Estimates | None:
        x, variances, sizes = self.raw
        if len(x) < 4 or not np.ptp(x) or not variances.any():
            return None
        return trend(variances, 2 * np.average(variances, weights=sizes) ** 2 / (sizes - 1), x)
