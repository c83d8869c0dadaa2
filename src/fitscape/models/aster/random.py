"""Random effects in an aster model, by Laplace's approximation on the likelihood engine."""

from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import logsumexp, ndtr

from fitscape._arrays import Floats
from fitscape.engine.likelihood import fitting
from fitscape.engine.likelihood.design import Design
from fitscape.engine.likelihood.fitting import Start
from fitscape.engine.lives.families import Count
from fitscape.engine.lives.fitting import Peak
from fitscape.engine.lives.observations import Lives
from fitscape.engine.lives.tree import Likelihood, Means, Tree
from fitscape.models.random.effects import Placed, RandomEffects, for_engine
from fitscape.models.terms import MOST_CELLS
from fitscape.tables.errors import ConvergenceError, DataError, EstimationError
from fitscape.tables.wording import shown

if TYPE_CHECKING:
    from fitscape.models.aster.fit import Pooled, Solution

_NONE = np.empty(0)
_FEW_PER_LEVEL = 5
# Of log-likelihood, for each level. Beyond it the variance can be wrong several times over.
_WORST_ERROR = 0.03


@dataclass(frozen=True, eq=False)
class Bridge:
    """The model on the engine's scale, measured from the fit without random effects."""

    pooled: "Pooled"
    design: Design
    base: Floats
    to_beta: Floats
    """Beta is base + to_beta @ the engine's."""
    weights: list[Floats]
    sds: Floats

    @staticmethod
    def of(pooled: "Pooled", peak: Peak) -> "Bridge":
        rows, groupings, T = pooled.rows, pooled.structure.groupings, pooled.design.wide
        (J, n), to_beta = peak.problem.y.shape, peak.covariance_root(expected=False)
        if (cells := J * n * to_beta.shape[1]) > MOST_CELLS // 5:
            raise DataError(
                f"With random effects the design is written out, and its {cells:,} cells pass the "
                f"limit of {MOST_CELLS // 5:,}. Use fewer stages or fixed effects."
            )
        if not to_beta.shape[1]:
            raise EstimationError(
                "The fixed effects predict every stage of every row perfectly, which leaves "
                "nothing for random effects. Use fewer terms."
            )
        W = np.zeros((J, J))
        with np.errstate(all="ignore"):
            for part, likelihood in peak.problem.likelihoods(peak.beta):
                W += part.information(likelihood.means, likelihood.w)[:J, :J]
        W = W / rows.root.sum() + 1e-6 * np.eye(J)
        sds = np.sqrt(W.diagonal())[:, None]

        X = np.array([(sds * rows.change(column)).ravel() for column in (T @ to_beta).T])
        weights, terms = [], []
        for grouping in groupings:
            # An effect of 1 moves an individual's total by about one of its SDs.
            loading = np.array(grouping.loading)
            weights.append(grouping.weights / np.sqrt(loading @ W @ loading))
            Z = weights[-1].T @ grouping.effects.columns[:, pooled.first]
            level = np.tile(grouping.labels.codes[pooled.first], J)
            terms.append(for_engine(grouping, level, np.kron(loading * sds[:, 0], Z)))
        design = Design(X, (sds * rows.eta(T @ peak.beta)).ravel(), terms)
        return Bridge(pooled, design, peak.beta, to_beta, weights, sds)

    def fit(
        self, tree: Tree, y: Floats, eta: Floats, theta: Floats | None, held: bool = False
    ) -> "Laplaced":
        eta = (self.sds * eta).ravel()
        lives = Lives(tree, y, self.pooled.rows.root, self.sds, eta)
        has_splines, optima = not self.design.covariance.is_entry.all(), []
        # Where levels are small the approximation can have a second peak, at a large variance.
        starts = [theta, *(size * self.design.covariance.is_variance for size in (5.0, 100.0))]
        for start in starts[: 1 if held else None]:
            with suppress(ConvergenceError, np.linalg.LinAlgError):
                given = None if start is None else Start(start, _NONE, eta, held)
                optima.append(fitting.fit(self.design, lives, restricted=has_splines, start=given))
            if len(optima) > (theta is None and bool(self.sparse)):
                break
        if not optima:
            raise ConvergenceError(
                "The fit with random effects did not converge, so no estimates are given. Look "
                "for levels with extreme counts, or try fewer random terms."
            )
        best = max(optima, key=lambda optimum: optimum.point.loglik)
        return Laplaced(self, y, RandomEffects(self.pooled.structure.groupings, self.weights, best))

    @property
    def sparse(self) -> list[int]:
        """The terms of one effect whose levels have few individuals."""
        started, groupings = self.pooled.rows.root.sum(), self.pooled.structure.groupings
        few = [started < _FEW_PER_LEVEL * len(g.labels.levels) for g in groupings]
        return [t for t, g in enumerate(groupings) if few[t] and len(g.effects.names) == 1]


@dataclass(frozen=True, eq=False)
class Laplaced:
    bridge: Bridge
    y: Floats
    effects: RandomEffects

    @staticmethod
    def of(pooled: "Pooled", peak: Peak, earlier: "Laplaced | None") -> "Laplaced":
        """An `earlier` fit to other histories lends its design and its variances."""
        bridge = earlier.bridge if earlier else Bridge.of(pooled, peak)
        eta = pooled.rows.eta(pooled.design.wide @ peak.beta)
        theta = earlier.effects.point.theta if earlier else None
        return bridge.fit(peak.problem.tree, peak.problem.y, eta, theta)

    def for_tree(self, tree: Tree, means: Means) -> "Laplaced":
        with np.errstate(all="ignore"):
            eta = means.eta_under(tree)
        return self.bridge.fit(tree, self.y, eta, self.effects.point.theta)

    @property
    def beta(self) -> Floats:
        return self.bridge.base + self.bridge.to_beta @ self.effects.point.beta

    @property
    def loadings(self) -> Floats:
        return np.array([grouping.loading for grouping in self.effects.groupings])

    @property
    def placed(self) -> Placed:
        """The pooled rows."""
        first = self.bridge.pooled.first
        return {t: (Z[:, first], level[first]) for t, (Z, level) in self.effects.placed.items()}

    def on_rows(self, placed: Placed, effects: list[Floats] | None = None) -> Floats:
        """(stages, n)"""
        added = self.effects.on_rows(placed, effects)
        return np.asarray(self.loadings[list(added)].T @ np.array(list(added.values())))

    def on_pooled(self, effects: list[Floats] | None) -> Floats:
        return self.on_rows(self.placed, effects)

    def draw(self, solution: "Solution", rng: np.random.Generator) -> Means:
        """With new effects. Those that would put a row past a pole are drawn again."""
        effects, had_means = self.effects.draw(rng), np.isfinite(solution.means.xi)
        for _ in range(1000):
            with np.errstate(all="ignore"):
                means = solution.tree.at(solution.eta(effects), solution.pooled.rows.root)
            if not (past := (had_means & ~np.isfinite(means.xi)).any(axis=0)).any():
                return means
            again = self.effects.draw(rng)
            for t, (_, level) in self.placed.items():
                effects[t][:, level[past]] = again[t][:, level[past]]
        raise EstimationError(
            "No random effects could be drawn that keep every row short of the negative "
            "binomial's pole. Simulate with new_effects=False."
        )

    def laplace_errors(self, solution: "Solution") -> dict[str, float]:
        """For each term with small levels, the exact log-likelihood less Laplace's.

        Each level is integrated out on a wide grid, with all the others at their modes. Raises
        if the approximation is too poor to report.
        """
        root, eta, errors = solution.pooled.rows.root, solution.eta(), {}
        for t in self.bridge.sparse:
            if not (variance := self.effects.covariance(t)[0, 0]):
                continue
            ((Z,), level), mode = self.placed[t], self.effects.modes[t][0]
            change, at = (
                np.outer(self.loadings[t], Z),
                Likelihood.at(solution.tree, eta, root, self.y),
            )
            weights = (change * at.means.weigh(change[:, None].copy(), at.w)[:, 0]).sum(axis=0)
            related = self.effects.groupings[t].related
            own, pull = (
                (related.precision.diagonal(), related.precision @ mode) if related else (1, mode)
            )
            sd = (np.bincount(level, weights, len(mode)) + own / variance) ** -0.5
            reach = np.arcsinh((np.abs(mode) + 7 * np.sqrt(variance)) / sd)
            nodes, heights = np.outer(np.linspace(-1, 1, 81), reach), []
            for shift in sd * np.sinh(nodes):
                terms = Likelihood.at(
                    solution.tree, eta + change * shift[level], root, self.y
                ).terms
                total = np.bincount(level, np.nan_to_num(terms.sum(axis=0), nan=-np.inf), len(mode))
                heights.append(total - shift * (2 * pull + own * shift) / (2 * variance))
            areas = np.cosh(nodes) * reach / 40 / np.sqrt(2 * np.pi)
            name = self.effects.groupings[t].name
            errors[name] = float(logsumexp(np.array(heights) - heights[40], 0, areas).sum())
            if abs(errors[name]) > max(_WORST_ERROR * len(mode), 5):
                raise EstimationError(
                    f"With so few individuals for each level of {shown(name)}, Laplace's "
                    f"approximation misses the log-likelihood by about {abs(errors[name]):,.0f}, "
                    "so no estimates are given. For counts that vary too much, use a negative "
                    "binomial stage in place of that term; or try a conditional model."
                )
        return errors

    def past_pole(self, solution: "Solution") -> dict[int, float]:
        """For each stage with a pole within their reach, the chance that new effects cross it."""
        means, root = solution.means, solution.pooled.rows.root
        reach = means.up(np.repeat(self.loadings.T[:, :, None], len(root), axis=2))
        variance, at_zero = np.zeros(means.theta.shape), means.theta.copy()
        added = self.effects.on_rows(self.placed)
        for t, (Z, _) in self.placed.items():
            variance += reach[:, t] ** 2 * ((self.effects.roots[t].T @ Z) ** 2).sum(axis=0)
            at_zero -= reach[:, t] * added[t]
        return {
            j: float(np.average(ndtr(at_zero[j] / np.sqrt(variance[j] + 1e-300)), weights=root))
            for j, family in enumerate(solution.tree.families)
            if isinstance(family, Count) and family.has_pole and variance[j].any()
        }
