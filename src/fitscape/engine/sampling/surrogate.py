"""A cheap stand-in for the restricted likelihood, on which long walks make the proposals.

In a balanced design the data show a covariance matrix G only as V = G + C, C being the noise in a
level's own estimates, and the likelihood of V is Wishart's. That is exactly quadratic in these
features: the entries of Y = chol(V)^-1 chol(V at the peak), with each y of the diagonal replaced by
the signed root of 2 (y^2 - 1 - 2 log y). The surrogate is quadratic in them for any design, so it
has the right skew and tails. Its errors cost time, but never change the posterior.
"""

from dataclasses import dataclass, replace

import numpy as np

from fitscape._arrays import Floats, Ints
from fitscape.engine.likelihood.covariance import congruence, eigen
from fitscape.engine.likelihood.laplace import Laplace
from fitscape.engine.likelihood.optimiser import Matrix
from fitscape.engine.sampling import kernels
from fitscape.engine.sampling.space import Space

_ACCEPTANCE = 0.4
_FEWEST_SWEEPS, _MOST_SWEEPS = 20, 640
_PILOT = 60
_NUDGE = 1e-3


@dataclass(frozen=True, eq=False)
class Surrogate:
    space: Space
    matrices: Floats
    gradient: Floats
    information: Floats
    steps: Floats
    """The typical jump of each coordinate."""
    sweeps: int = _FEWEST_SWEEPS
    """How many jumps each needs for the walk to forget where it began."""

    @staticmethod
    def at(point: Laplace, space: Space) -> "Surrogate":
        """With the gradient and the average information of this point."""
        R, (B, squares) = space.rotation, point.observed
        B, values = R.T @ B @ R, point.parameters @ R
        matrices, J = space.matrices.copy(), np.eye(space.size)
        for b, (first, d, kind) in enumerate(space.layout):
            if space.observations.on_log_scale and first >= space.first_own:
                centre = values[first]
                matrices[b, 2, 0, 0] = centre if kind == kernels.TREND else np.exp(centre / 2)
                continue
            own = slice(first, first + d * (d + 1) // 2)
            G = Matrix(own, d).unpack(values[own])
            C = _noise(G, B[own, own], squares[own])
            root = np.linalg.cholesky(G + C).astype(np.float64)
            matrices[b, 1:, :d, :d] = C, root
            J[own, own] = congruence(root, *np.tril_indices(d))
        steps = np.full(space.size, 0.3)
        return Surrogate(space, matrices, point.gradient @ R @ J, J.T @ B @ J, steps)

    def walk(
        self,
        x: Floats,
        rng: np.random.Generator,
        count: int,
        power: float = 1.0,
        *,
        among: Ints | None = None,
        tally: Floats | None = None,
    ) -> tuple[Floats, float]:
        """The end of `count` Metropolis steps, and the rise in `power` times the log surrogate.

        Coordinates are taken at random, `among` some or all, which makes the whole walk reversible.
        `tally` gains each one's offers and acceptances.
        """
        space, x = self.space, x.copy()
        among, accepted = np.arange(space.size) if among is None else among, np.zeros(space.size)
        chosen = among[rng.integers(len(among), size=count)]
        # Jumps of many sizes, since a coordinate's room depends on where the others are.
        jumps = self.steps[chosen] * rng.standard_normal(count) * rng.standard_exponential(count)
        rise = kernels.walk(
            *(chosen, jumps, rng.standard_exponential(count)),
            *(self.gradient, self.information, power),
            *(space.block_of, space.layout, space.numbers, self.matrices),
            *(space.scratch(), np.empty((5, space.size)), x, accepted),
        )
        if tally is not None:
            tally += np.bincount(chosen, minlength=space.size), accepted
        return x, rise

    def _features(self, x: Floats) -> tuple[Floats, Floats]:
        """At x; and the derivatives of the engine's parameters in them, (features, parameters)."""
        space, k = self.space, len(x)
        arrays = (space.layout, space.numbers, self.matrices, space.scratch())
        found = np.zeros((2, 2, k, k))
        for (values, features), nudge in zip(found, (_NUDGE, -_NUDGE), strict=True):
            for c, (b, moved) in enumerate(zip(space.block_of, x + nudge * np.eye(k), strict=True)):
                kernels.describe(b, moved, *arrays, values[c], features[c])
            if space.observations.on_log_scale:
                values[space.first_own, space.first_own] = 2 * nudge
        in_values, in_features = found[0] - found[1]
        slopes = np.linalg.solve(in_features, in_values) @ space.rotation.T
        return found[:, 1].mean(axis=0).diagonal(), slopes

    def refitted(self, x: Floats, logliks: Floats, gradients: Floats) -> "Surrogate":
        """To the exact gradients at draws x from the posterior, if that suits their logliks.

        An expansion about one point misses small terms, which add up over many variances.
        """
        try:
            F, slopes = map(np.array, zip(*map(self._features, x), strict=True))
        except np.linalg.LinAlgError:
            return self
        errors = np.einsum("nfp,np->nf", slopes, gradients) - self.gradient + F @ self.information
        centre, sds = F.mean(axis=0), F.std(axis=0)
        if not (np.isfinite(errors).all() and sds.all()):
            return self
        # A ridge of k draws' weight keeps what the draws say little about.
        S, k = (F - centre) / sds, len(centre)
        bend = np.linalg.solve(S.T @ S + k * np.eye(k), S.T @ errors) * sds
        values, axes = eigen(self.information * np.outer(sds, sds) - (bend + bend.T) / 2)
        H = axes * np.maximum(values, 0) @ axes.T / np.outer(sds, sds)
        gradient = self.gradient + errors.mean(axis=0) + centre @ (H - self.information)
        return min(
            (self, replace(self, gradient=gradient, information=H)),
            key=lambda s: np.var(logliks - ((s.gradient - F @ s.information / 2) * F).sum(axis=1)),
        )

    def tuned(self, x: Floats, rng: np.random.Generator) -> tuple["Surrogate", Floats]:
        """With steps and sweeps that suit it; and the median of its own posterior."""
        tuned, k = self, len(x)
        for gain in np.linspace(3, 0.5, 20):
            tally = np.zeros((2, k))
            x = tuned.walk(x, rng, 40 * k, tally=tally)[0]
            excess = tally[1] / np.maximum(tally[0], 1) - _ACCEPTANCE
            tuned = replace(tuned, steps=tuned.steps * np.exp(gain * excess))
        while True:
            path = np.array([x := tuned.walk(x, rng, tuned.sweeps * k)[0] for _ in range(_PILOT)])
            # Independent points have a mean squared step of twice their variance.
            forgets = (np.diff(path, axis=0) ** 2).mean(axis=0) >= 1.4 * path.var(axis=0)
            if forgets.all() or 2 * tuned.sweeps > _MOST_SWEEPS:
                return tuned, np.median(path, axis=0)
            tuned = replace(tuned, sweeps=2 * tuned.sweeps)


def _noise(G: Floats, information: Floats, squares: Floats) -> Floats:
    """C, from V = squares / (2 information) along each of G's axes, as in a balanced design."""
    (variances, axes), (i, j) = eigen(G), np.tril_indices(len(G))
    along = axes[i] * axes[j]
    V = squares @ along / np.maximum(2 * ((information @ along) * along).sum(axis=0), 1e-300)
    return np.asarray(axes * np.maximum(V - variances, 1e-4 * np.abs(variances) + 1e-12) @ axes.T)


def prepare(point: Laplace, space: Space, rng: np.random.Generator) -> tuple[Surrogate, Floats]:
    """From the peak of the likelihood to a surrogate about the posterior's middle; and that."""
    surrogate, x = Surrogate.at(point, space).tuned(space.near(point.parameters), rng)
    for _ in range(2):
        point = Laplace(point.problem, space.evaluate(x)[0], point.eta)
        surrogate, x = Surrogate.at(point, space).tuned(x, rng)
    return surrogate, x
