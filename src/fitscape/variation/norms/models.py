"""Random intercepts and random slopes under each residual structure, as mixed models."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fitscape._arrays import Floats, Ints
from fitscape.engine.basis import Basis
from fitscape.engine.environments import MOST_VARIANCES, RULES, grouped, pooled
from fitscape.engine.joint_tests import JointTest
from fitscape.engine.surfaces.shapes import Margin
from fitscape.models.boundary import mixture_p, ratio
from fitscape.models.expressions import read, spelt
from fitscape.models.mixed.fit import Fit
from fitscape.models.mixed.model import build
from fitscape.models.mixed.parameters import Parameters
from fitscape.models.mixed.scaling import Scaled
from fitscape.tables.errors import EstimationError
from fitscape.tables.table import Table
from fitscape.variation.norms.records import Records

OF_THE_PAPER = ("homogeneous", "similar_5", "similar_10")
USUAL = (*OF_THE_PAPER, "ranked_5", "ranked_10", "consecutive_5", "consecutive_10", "trend")
SLOPE_VARIANCE = 2  # among the entries: after that of the intercepts, and their covariance
# After a structure: each environment gets a random intercept, or the mean norm gets a curve.
WITH_MEANS, WITH_CURVE = "_with_means", "_with_curve"
_FEWEST_MEANS = 8
_CURVE_DF = 5
_RULE = re.compile(rf"({'|'.join(RULES)})_([1-9]\d*)")


def is_built_in(structure: str) -> bool:
    return structure in ("homogeneous", "trend", "each") or bool(_RULE.fullmatch(structure))


class Pair(NamedTuple):
    intercepts: Fit
    slopes: Fit

    def test(self, slope_variance: int = SLOPE_VARIANCE) -> JointTest:
        """NaN if the design cannot tell slopes from the residual variances."""
        added = self.slopes.df - self.intercepts.df
        if (
            added < 1
            or Parameters(self.slopes)
            .variances.unidentified[slope_variance - 1 : slope_variance + 1]
            .all()
        ):
            return JointTest(np.nan, 0, None, np.nan)
        statistic = ratio(self.intercepts.loglik, self.slopes.loglik)
        return JointTest(statistic, added, None, mixture_p(statistic, added))


@dataclass(eq=False)
class Models:
    """Keeps a table to which it adds the columns that its formulas need."""

    records: Records
    table: Table
    within: bool
    mean_phenotype: bool
    restricted: bool
    _added: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        records = self.records
        columns, name = records.columns, records.columns.environment
        self.x = spelt(self.table, name)
        if self.mean_phenotype:
            name = f"mean_{columns.trait}"
            self.x = self._add(name, records.x)
        elif read(self.table, name).kind not in ("name", "call"):
            self.x = f"I({self.x})"
        self.slope, self.fixed = self.x, [self.x]
        if self.within:
            self.slope = self._add(f"{name}_within", records.within)
            self.fixed = [self.slope, self._add(f"{name}_mean", records.x - records.within)]
        self.fixed += [spelt(self.table, text) for text in columns.covariates]
        self.individual, *self.others = dict.fromkeys(
            self.table.names[at] if (at := self.table.find(text)) is not None else text
            for text in columns.classes
        )

    def _add(self, name: str, values: "Floats | pd.Categorical[Any]") -> str:
        if (free := name) not in self._added:
            while self.table.find(free) is not None:
                free += "2" if free.endswith("_") else "_"
            self.table = self.table.with_column(free, values)
            self._added[name] = spelt(self.table, free)
        return self._added[name]

    def _add_classes(self, name: str, of_environments: Ints) -> str:
        labels = [str(k + 1) for k in range(of_environments.max() + 1)]
        codes = of_environments[self.records.environment]
        return self._add(name, pd.Categorical.from_codes(codes, pd.Index(labels)))

    def groups(self, structure: str) -> Ints | None:
        """Of the environments; None if that is not how the structure is made."""
        records = self.records
        if structure == "each":
            return pooled(records.values, records.sizes)
        if not (rule := _RULE.fullmatch(structure)):
            return None
        if rule[1] == "consecutive" and not records.are_periods:
            raise EstimationError("It needs a period for each environment, to put them in order.")
        groups = grouped(rule[1], records.values, int(rule[2]))
        if not 0 < groups.max() < MOST_VARIANCES:
            raise EstimationError(f"It would have {groups.max() + 1:,} of its own variances.")
        return groups

    @property
    def allowance(self) -> str:
        """What moves the mean off its line, and would otherwise pass for slopes."""
        records = self.records
        if records.are_periods or len(records.sizes) < 3:
            return ""
        return (
            WITH_MEANS if records.are_shared and len(records.sizes) >= _FEWEST_MEANS else WITH_CURVE
        )

    def _curve(self) -> list[str]:
        """Columns that are free of the line, which so stays the average slope."""
        records, x = self.records, self.records.x
        if records.are_shared:
            columns = np.eye(len(records.sizes))[:, records.environment]
        else:
            columns = Margin.natural(np.ones(1), x[None], _CURVE_DF + 2)[0].curves(x).T
        line = np.array([np.ones(len(x)), x, *[records.within] * self.within])
        basis = Basis.of(both := np.vstack([line, columns]))
        bends = (basis.weights.T @ both)[basis.kept >= len(line)]
        return [self._add(f"curve_{k + 1}", own) for k, own in enumerate(bends)]

    def _terms(self, structure: str) -> tuple[str | None, list[str]]:
        """The residual's, and the groupings beside the individual."""
        structure, with_means, _ = structure.removesuffix(WITH_CURVE).partition(WITH_MEANS)
        residual = {"homogeneous": None, "trend": f"I({self.x})"}.get(structure, structure)
        if (groups := self.groups(structure)) is not None:
            residual = f"C({self._add_classes(structure, groups)})" if groups.any() else None
        elif not is_built_in(structure) and self.table.find(structure) is not None:
            residual = spelt(self.table, structure)
        others = [spelt(self.table, name) for name in self.others]
        if with_means:
            others.append(self._add_classes("environments", np.arange(len(self.records.sizes))))
        return residual, others

    def _fit(
        self, structure: str, own: str, genetic: str | None = None, related: object = None
    ) -> Fit:
        """`own` and `genetic` are the effects of individuals, and of their genes."""
        (residual, others), individual = self._terms(structure), self.records.individual
        terms = [f"({own} | {spelt(self.table, self.individual)})", *(f"(1 | {k})" for k in others)]
        terms = [*(self._curve() if structure.endswith(WITH_CURVE) else ()), *terms]
        if genetic:
            ids = pd.Categorical.from_codes(individual.codes, pd.Index(individual.levels))
            terms.append(f"({genetic} | {(name := self._add('additive', ids))})")
        model = build(
            self.table,
            f"{spelt(self.table, self.records.columns.trait)} ~ {' + '.join(self.fixed + terms)}",
            family="gaussian",
            residual=residual,
            related={name: related} if genetic else {},
            trials=None,
            where=None,
        )
        return Fit.of(Scaled.of(model), model.y, restricted=self.restricted, nodes=1)

    def slopes(self, structure: str) -> Fit:
        return self._fit(structure, f"1 + {self.slope}")

    def pair(self, structure: str) -> Pair:
        return Pair(self._fit(structure, "1"), self.slopes(structure))

    def genetic(self, structure: str, related: object, *, slopes: bool = True) -> Fit:
        """With the individuals' effects in a permanent part and, last, an additive genetic one."""
        both = f"1 + {self.slope}"
        return self._fit(structure, both, both if slopes else "1", related)
