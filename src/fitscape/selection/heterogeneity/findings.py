"""A whole analysis of heterogeneity, as its tables, words and figures need it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from fitscape._arrays import Floats
from fitscape.engine.estimates import Estimates
from fitscape.engine.group_tests import holm
from fitscape.engine.meta import trend, true_variance
from fitscape.models.boundary import mixture_p
from fitscape.models.comparison.result import Test
from fitscape.models.describing import aic_table
from fitscape.selection.describing import Study
from fitscape.selection.heterogeneity.differences import Differences, Rows
from fitscape.selection.heterogeneity.fitting import Candidate
from fitscape.selection.heterogeneity.optimum import MovingOptimum
from fitscape.selection.heterogeneity.selection import model_gradients, own_gradients
from fitscape.selection.heterogeneity.validation import Validation
from fitscape.selection.regression import Pairs, two_valued

_TRUSTED_ROWS = 200


@dataclass(frozen=True, eq=False)
class Environment:
    name: str
    values: Floats
    """Of each group."""


@dataclass(frozen=True, eq=False)
class Findings:
    study: Study
    rows: Rows
    fits: dict[str, Candidate]
    falls: dict[str, Floats]
    """For the paper's random models, each variance's likelihood-ratio statistic."""
    differences: Differences
    joint: Test | None
    """The paper's model against the level alone, by parametric bootstrap."""
    validation: Validation
    optimum: MovingOptimum | None
    environment: Environment | None

    @property
    def traits(self) -> tuple[str, ...]:
        return self.study.request.traits

    @property
    def varying(self) -> Candidate | None:
        return self.fits.get(self.rows.plan.varying)

    @cached_property
    def aic(self) -> pd.DataFrame:
        table = aic_table({name: fit.result for name, fit in self.fits.items()})
        return table.assign(prediction_error=self.validation.total())

    @cached_property
    def components(self) -> pd.DataFrame:
        tables = []
        for name, statistic in self.falls.items():
            own = self.fits[name].result.tidy().query("quantity == 'variance'").head(len(statistic))
            plain = np.asarray(chdtrc(1, statistic))
            mixture = np.array([mixture_p(own, 1) for own in statistic])
            figures = {
                "variance": own["estimate"],
                **{k: own[k] for k in ("std_error", "lower", "upper")},
            }
            tests = {
                "statistic": statistic,
                "p_value": mixture,
                "p_holm": holm(mixture),
                "p_chi_square": plain,
            }
            tables.append(
                pd.DataFrame({"model": name, "term": self._terms(name), **figures, **tests})
            )
        return (
            pd.concat(tables, ignore_index=True)
            if tables
            else pd.DataFrame(columns=["model", "term"])
        )

    def _terms(self, model: str) -> list[str]:
        names = self.fits[model].layout.groupings[0].effects.names
        if model == "step_random":
            return [f"window {k + 1}" for k in range(len(names))]
        if model == "spline_random":
            return ["intercept", *(f"spline {k}" for k in range(1, len(names)))]
        return ["intercept", *names[1:]]

    @property
    def ranges(self) -> list[tuple[float, float]]:
        """Of the trait, in which the groups differ beyond their level."""
        if not (differs := self.differences.windows).any():
            return []
        plan = self.rows.plan
        edges = np.concatenate([[plan.x.min()], plan.cuts, [plan.x.max()]])
        turns = edges[np.flatnonzero(np.diff(differs, prepend=False, append=False))].tolist()
        return list(zip(turns[::2], turns[1::2], strict=True))

    @cached_property
    def _of_curves(self) -> list[Estimates]:
        return model_gradients(self.rows, self.varying) if self.varying else []

    @cached_property
    def unsteady(self) -> list[int]:
        """The groups whose curves have slopes that their own rows do not bear out."""
        found = []
        for g, own in self.own.items() if self._of_curves else ():
            curve = self._of_curves[g].part(slice(1, 1 + len(self.traits)))
            apart = np.abs(curve.value - own.value) > 3.5 * np.maximum(
                own.std_error, curve.std_error
            )
            found += [g] * bool((apart | (curve.std_error > 2 * own.std_error)).any())
        return found

    @cached_property
    def shrunken(self) -> list[Estimates]:
        """With NaN for what a curve cannot tell."""
        plan, k, found = self.rows.plan, len(self.traits), []
        pairs, flat = Pairs.of(k), two_valued(plan.x.T) | (k == 1 and plan.degree < 2)
        unknown = np.concatenate([np.zeros(1 + k, bool), (pairs.i == pairs.j) & flat[pairs.i]])
        # With one individual, or no fitness at all, a group has no relative fitness to differ in.
        codes = self.rows.group.codes
        unselected = (np.bincount(codes) < 2) | (np.bincount(codes, self.rows.W) == 0)
        for g, e in enumerate(self._of_curves):
            blank = unknown | (
                (g in self.unsteady or unselected[g]) & (np.arange(len(unknown)) > 0)
            )
            figures = (e.value, e.std_error, e.lower, e.upper, e.p_value)
            found.append(Estimates(*np.where(blank, np.nan, figures)))
        return found

    @cached_property
    def own(self) -> dict[int, Estimates]:
        return own_gradients(self.rows, self.traits, self.study.uncertainty)

    def _by_trait(self, groups: list[int]) -> list[tuple[Floats, Floats]]:
        """Gradients and their sampling variances.

        A small group's own error moves with its estimate, so it is replaced by what its size and
        spread would lead one to expect, scaled to agree on average.
        """
        rows, found = self.rows, []
        sizes = np.bincount(codes := rows.group.codes)

        def spread(values: Floats) -> Floats:
            return np.asarray(pd.Series(values).groupby(codes).var().to_numpy()[groups], np.float64)

        relative = spread(rows.W) / (np.bincount(codes, rows.W) / sizes)[groups] ** 2
        for j, x in enumerate(rows.plan.x):
            y, error = np.transpose(
                [(self.own[g].value[j], self.own[g].std_error[j]) for g in groups]
            )
            expected = relative / spread(x) / sizes[groups]
            ratio = error**2 / expected
            trust = sizes[groups] / (sizes[groups] + _TRUSTED_ROWS)
            usual = np.average(ratio, weights=sizes[groups])
            found.append((y, expected * (trust * ratio + (1 - trust) * usual)))
        return found

    @cached_property
    def variance_of_beta(self) -> list[Estimates]:
        """For each trait; none with fewer than two groups that have their own gradient."""
        return (
            [true_variance(*own) for own in self._by_trait(list(self.own))]
            if len(self.own) > 1
            else []
        )

    @cached_property
    def trends(self) -> list[Estimates]:
        if self.environment is None:
            return []
        groups = [g for g in self.own if np.isfinite(self.environment.values[g])]
        if len(x := self.environment.values[groups]) < 3 or not np.ptp(x):
            return []
        return [trend(*own, x) for own in self._by_trait(groups)]
