"""The two headline tests, of level and of shape, and where along the trait the shapes differ."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from fitscape._arrays import Floats, Ints, Mask
from fitscape.engine.group_tests import Null, by_group, proportional
from fitscape.engine.joint_tests import UNTESTABLE, JointTest
from fitscape.selection.heterogeneity.fitting import Candidate
from fitscape.selection.heterogeneity.plan import Plan
from fitscape.tables.labels import Labels

SCALES = {"binomial": "logit", "gaussian": "additive", "aster": "canonical"}
_FEWEST_CLUSTERS = 20


@dataclass(frozen=True, eq=False)
class Rows:
    """In the order of the table."""

    plan: Plan
    W: Floats
    family: str
    group: Labels
    covariates: Floats
    random: dict[str, Labels]

    @cached_property
    def nested(self) -> dict[str, int]:
        """The further groupings that subdivide the groups, and their numbers of levels."""
        counts = {name: len(labels.levels) for name, labels in self.random.items()}
        return {
            k: n for k, n in counts.items() if n == len(self.random[k].crossed(self.group).levels)
        }

    @property
    def cluster(self) -> str | None:
        """The coarsest of them that has enough levels to keep whole."""
        enough = [name for name, count in self.nested.items() if count >= _FEWEST_CLUSTERS]
        return min(enough, key=self.nested.__getitem__, default=None)

    @property
    def units(self) -> Ints:
        return self.random[self.cluster].codes if self.cluster else np.arange(len(self.W))

    def each(self, columns: Floats, labels: Labels | None = None) -> sparse.csr_array:
        labels = labels or self.group
        return sparse.csr_array(by_group(columns, labels.codes, len(labels.levels)))

    def null(self, fit: Candidate, fixed: list[Any], sds: list[float], *, on_link: bool) -> Null:
        """On the scale of the `fit`, or on the proportional one. `sds` are those of `random`."""
        (mu, slope, _), n = fit.fitted(), len(self.W)
        unit = 1.0 if on_link else slope.mean() / self.W.mean()
        pairs = zip(self.random.values(), sds, strict=True)
        random = [self.each(np.full((1, n), unit * sd), labels) for labels, sd in pairs]
        N, count = sparse.hstack([*random, *fixed], format="csr"), sum(U.shape[1] for U in random)
        added = fit.added(slice(None), slice(int(fit.layout.by_group), None))
        if not on_link:
            dispersion = np.mean((self.W - mu) ** 2) / self.W.mean()
            mu, added = proportional(N, self.W, count, dispersion)
            slope = mu
        variance = None
        if self.family == "binomial":
            # On the log scale a fitted chance can pass 1.
            variance = mu * np.maximum(1 - mu, 0.02 * (not on_link))
            # A fitted curve lies closer to the rows than the true one.
            variance *= n / max(n - len(self.plan.basis) - len(self.covariates), 1)
        return Null(N, count, added, self.W - mu, slope, variance)


@dataclass(frozen=True)
class Differences:
    level: JointTest
    shapes: dict[str, JointTest]
    """On each scale on which "only the mean differs" could be meant."""
    windows: Mask
    """Those of the trait in which the groups differ, by Holm's rule."""

    @property
    def shape(self) -> JointTest:
        """A difference counts only if no scale explains it as one of level."""
        tested = [test for test in self.shapes.values() if np.isfinite(test.p_value)]
        return max(tested, key=lambda test: test.p_value, default=UNTESTABLE)


def differences(rows: Rows, pooled: Candidate, level: Candidate) -> Differences:
    plan, groups = rows.plan, rows.each(np.ones((1, len(rows.W))))
    fixed = [sparse.csr_array(plan.basis.T), sparse.csr_array(rows.covariates.T)]
    effects = level.restricted() if rows.random else None
    sds = [effects.covariance(1 + t).item() ** 0.5 for t in range(len(rows.random)) if effects]
    spare = max(min(rows.nested.values()) - groups.shape[1], 1) if rows.nested else None
    has_scale = rows.family in SCALES
    of_level = rows.null(pooled, fixed, sds, on_link=has_scale).test(groups, None, spare)

    scales = {"proportional": False} | ({SCALES[rows.family]: True} if has_scale else {})
    nulls = {k: rows.null(level, [*fixed, groups], sds, on_link=on) for k, on in scales.items()}
    Z = rows.each(plan.basis)
    shapes = {scale: null.test(Z, plan.kernels, spare) for scale, null in nulls.items()}
    found = Differences(of_level, shapes, np.zeros(0, bool))
    if len(plan.x) > 1 or not found.shape.p_value < 0.05:
        return found
    return replace(found, windows=_where(rows, list(nulls.values())))


def _where(rows: Rows, nulls: list[Null]) -> Mask:
    """Windows are freed one by one, or a difference in one would shift the level of the rest."""
    count, window = len(rows.plan.cuts) + 1, np.searchsorted(rows.plan.cuts, rows.plan.x[0])
    left = {k: rows.each(1.0 * (window == k)[None]) for k in range(count)}
    differs = np.zeros(count, bool)
    while left:
        p = {k: np.fmax.reduce([null.test(Z).p_value for null in nulls]) for k, Z in left.items()}
        left = {k: Z for k, Z in left.items() if p[k] * (count - differs.sum()) < 0.05}
        if left:
            first = min(left, key=p.__getitem__)
            differs[first], Z = True, left.pop(first)
            nulls = [replace(null, N=sparse.hstack([null.N, Z], format="csr")) for null in nulls]
    return differs
