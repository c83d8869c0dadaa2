"""The two headline tests, of level and of shape, and where along the trait the shapes differ."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from fitscape._arrays import Floats, Ints, Mask
from fitscape.engine.group_tests import UNTESTABLE, Null, by_group, proportional
from fitscape.engine.joint_tests import JointTest
from fitscape.selection.heterogeneity.fitting import Candidate
from fitscape.selection.heterogeneity.plan import Plan
from fitscape.tables.labels import Labels

SCALES = {"binomial": "logit", "gaussian": "additive", "aster": "canonical"}
# A grouping with fewer levels is too few clusters, and gets an effect for each level instead.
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
    def cluster(self) -> str | None:
        """The coarsest further grouping with enough levels."""
        enough = {
            k: len(v.levels) for k, v in self.random.items() if len(v.levels) >= _FEWEST_CLUSTERS
        }
        return min(enough, key=enough.__getitem__, default=None)

    @property
    def units(self) -> Ints:
        return self.random[self.cluster].codes if self.cluster else np.arange(len(self.W))

    @property
    def blocks(self) -> list[str]:
        """The further groupings with few levels."""
        return [k for k, labels in self.random.items() if len(labels.levels) < _FEWEST_CLUSTERS]

    def each(self, columns: Floats, labels: Labels | None = None) -> sparse.csr_array:
        labels = labels or self.group
        return sparse.csr_array(by_group(columns, labels.codes, len(labels.levels)))

    def null(self, mu: Floats, weights: Floats, N: sparse.csr_array) -> Null:
        residuals, variance = self.W - mu, None
        if self.cluster is None and self.family == "binomial":
            # On the log scale a fitted chance can pass 1.
            variance = mu * np.maximum(1 - mu, 0.02 * (weights is mu))
            # A fitted curve lies closer to the rows than the true one.
            variance *= len(mu) / max(len(mu) - len(self.plan.basis) - len(self.covariates), 1)
        elif self.cluster is None and self.family in ("poisson", "negative_binomial"):
            spare = len(mu) / max(len(mu) - N.shape[1], 1)
            variance = mu + mu**2 * max((spare * residuals**2 - mu).sum() / (mu**2).sum(), 0)
        return Null(N, residuals, weights, variance, self.units)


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
    """The fits must hold no random effects but the groups' and the `blocks`."""
    plan, ones = rows.plan, np.ones((1, len(rows.W)))
    common = [sparse.csr_array(plan.basis.T), sparse.csr_array(rows.covariates.T)]
    blocks = [rows.each(ones, rows.random[name]) for name in rows.blocks]
    groups = rows.each(ones)
    N = sparse.csr_array(sparse.hstack([*common, *blocks]))
    mu, slope, _ = pooled.fitted()
    if rows.family not in SCALES:
        mu = slope = proportional(N, rows.W)
    of_level = rows.null(mu, slope, N).test(groups)

    N = sparse.csr_array(sparse.hstack([N, groups]))
    nulls = {"proportional": rows.null(mu := proportional(N, rows.W), mu, N)}
    if rows.family in SCALES:
        mu, slope, _ = level.fitted()
        nulls[SCALES[rows.family]] = rows.null(mu, slope, N)
    Z = rows.each(plan.basis)
    shapes = {scale: null.test(Z, plan.kernels) for scale, null in nulls.items()}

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
