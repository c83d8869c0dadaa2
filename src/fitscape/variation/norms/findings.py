"""A whole analysis of reaction norms, as its tables, words and figures need it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from fitscape._arrays import Floats
from fitscape.display.result import Result
from fitscape.display.tidy import Block
from fitscape.engine.environments import parsimonious
from fitscape.engine.estimates import Estimates
from fitscape.engine.joint_tests import JointTest
from fitscape.engine.meta import trend
from fitscape.models.mixed.fit import Fit
from fitscape.models.mixed.parameters import Parameters
from fitscape.models.mixed.result import Mixed
from fitscape.variation.derived import Derived
from fitscape.variation.norms.gradient import Gradient
from fitscape.variation.norms.models import OF_THE_PAPER, WITH_CURVE, Pair
from fitscape.variation.norms.records import Records, means_by

if TYPE_CHECKING:
    from fitscape.models.bayes.result import Bayes

_WINDOWS = {"aic": 2, "dic": 6}


@dataclass(frozen=True, eq=False)
class Findings:
    records: Records
    within: bool
    mean_phenotype: bool
    pairs: dict[str, Pair]
    verdict: str
    """The structure on which the headline rests."""
    genetic: dict[str, Fit]
    even: Fit
    """The verdict's model with slopes, but with one residual variance."""
    posteriors: "dict[str, Bayes]" = field(default_factory=dict)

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
    def results(self) -> Mapping[str, Result]:
        return self.posteriors or self.fits

    @property
    def criterion(self) -> str:
        return "dic" if self.posteriors else "aic"

    def blocks(self, name: str) -> dict[str, Block]:
        if self.posteriors:
            return self.posteriors[name]._posterior.blocks()
        return self.fits[name]._parameters.blocks()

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
        large = self.pairs[self.verdict].slopes
        if (df := large.df - self.even.df) > 0 and np.isfinite(tests["slope"].p_value):
            statistic = max(2 * (large.loglik - self.even.loglik), 0)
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
        """It follows that of the intercepts."""
        return Estimates(*self.blocks(f"{structure}_slopes")["variance"].figures()[1:2].T)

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
        if self.posteriors:
            dic = [(fit.dic, fit.dic_error) for fit in self.posteriors.values()]
            table[["dic", "dic_error"]] = dic
        # Restricted likelihoods with other fixed effects cannot be compared.
        other = (
            table.index.str.contains(WITH_CURVE)
            & self.best.fit.restricted
            & (self.criterion == "aic")
        )
        own = table[self.criterion].mask(other)
        return table.assign(**{f"delta_{self.criterion}": own - own.min()})

    @cached_property
    def parsimonious(self) -> str:
        """Among the paper's structures, if they were fitted."""
        table = self.models.drop(list(self.genetic)).dropna(subset=f"delta_{self.criterion}")
        of_paper = table[table.index.str.startswith(OF_THE_PAPER)]
        table = of_paper if len(of_paper) else table
        values, df = table[[self.criterion, "df"]].to_numpy(float).T
        return str(table.index[parsimonious(values, df, _WINDOWS[self.criterion])])

    @cached_property
    def gradient(self) -> Gradient:
        return Gradient.of(self.best.model, self.best.variances.entries, self.records, self.within)

    @cached_property
    def _derived(self) -> Derived:
        return Derived(self.best.variances)

    @property
    def parts(self) -> dict[str, Floats]:
        if self.posteriors:
            means = self.posteriors[self.best_name]._posterior.entries.mean(axis=(0, 1))
            return {name: own @ means for name, own in self.gradient.weights.items()}
        return {name: self._derived.value(own) for name, own in self.gradient.weights.items()}

    @cached_property
    def shares(self) -> dict[str, Estimates]:
        """Repeatability and, with a pedigree, heritability."""
        if not self.posteriors:
            return {name: self._derived.share(*own) for name, own in self.gradient.shares.items()}
        from fitscape.engine.sampling.summaries import Summary
        from fitscape.models.bayes.posterior import estimates

        draws = self.posteriors[self.best_name]._posterior.entries
        return {
            name: estimates(
                [Summary.of(draws @ a / (draws @ b)) for a, b in zip(*own, strict=True)]
            )
            for name, own in self.gradient.shares.items()
        }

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
