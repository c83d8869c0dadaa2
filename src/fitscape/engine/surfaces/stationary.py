"""The peaks, pits and saddles of q(z). Fitness rises with q, and so has the same ones."""

from dataclasses import dataclass

import numpy as np

from fitscape._arrays import Floats, Mask
from fitscape.engine.surfaces.shapes import Shape

_FLAT = 1e-7
_STARTS = 60
_DRAWS = 2000
_FEWEST_BEYOND = 3


@dataclass(frozen=True, eq=False)
class Stationary:
    z: Floats
    curvatures: Floats
    """Of q, rising; without those along which a ridge is flat."""

    @property
    def kind(self) -> str:
        signs = set(np.sign(self.curvatures))
        return "saddle" if len(signs) > 1 else "peak" if signs == {-1} else "pit"


class Search:
    def __init__(self, shape: Shape, c: Floats, z: Floats) -> None:
        """`z` are the individuals. A spline is searched only within their range."""
        self.shape, self.c, self.z = shape, c, z
        k = len(z)
        self.span = np.linalg.qr(shape.lines[: shape.ridges].T)[0] if shape.ridges else np.eye(k)
        self.range = np.array([(self.span.T @ z).min(axis=1), (self.span.T @ z).max(axis=1)])

    def _local(self, c: Floats, t: Floats) -> tuple[Floats, Floats]:
        """In the coordinates of `span`: gradients (n, m) and Hessians (n, m, m)."""
        at = self.shape.at(self.span @ t.T)
        d, H = at.of(c)
        return d.T @ self.span, self.span.T @ at.matrices(H) @ self.span

    def _settle(self, c: Floats, t: Floats, signs: Floats | None) -> tuple[Floats, Floats, Mask]:
        """Newton's method, made to seek curvatures of these signs; and where it found a point."""
        local, t = bool(self.shape.margins), t.copy()
        (last, values), (reach, length) = np.zeros((2, *t.shape)), np.full((2, len(t)), 0.5)
        at = np.arange(len(t))
        for _ in range(60 if local else 2):
            d, H = self._local(c if c.ndim == 1 else c[:, at], t[at])
            values[at], axes = np.linalg.eigh(H)
            wanted = np.where(values[at] < 0, -1, 1) if signs is None or not local else signs
            along = np.einsum("nij,ni->nj", axes, d) / np.maximum(np.abs(values[at]), _FLAT)
            step = -np.einsum("nij,nj->ni", axes, along * wanted)
            length[at] = np.linalg.norm(step, axis=1)
            if local:
                # Steps that turn back are shortened, so that the search cannot swing for ever.
                reach[at] /= 1 + ((step * last[at]).sum(axis=1) < -0.5 * reach[at] * length[at])
                step *= np.minimum(1, reach[at] / (length[at] + 1e-300))[:, None]
                step = np.clip(t[at] + step, *self.range) - t[at]
            last[at], t[at] = step, t[at] + step
            if not len(at := at[np.abs(step).max(axis=1) > 1e-7]):
                break
        found = (length < 1e-5 * (1 + np.abs(t).max(axis=1))) & (np.abs(values).min(axis=1) > _FLAT)
        return t, values, found

    def points(self) -> list[Stationary]:
        """From the highest to the lowest."""
        rows = np.argsort(self.z.sum(axis=0))[
            np.linspace(0, self.z.shape[1] - 1, _STARTS).astype(int)
        ]
        starts, m, found = self.z[:, rows].T @ self.span, self.span.shape[1], list[Stationary]()
        for signs in (-np.ones(m), np.ones(m), None):
            t, values, settled = self._settle(self.c, starts, signs)
            for z, curvatures in zip(t[settled] @ self.span.T, values[settled], strict=True):
                if all(np.abs(z - other.z).max() > 1e-3 * (1 + np.abs(z).max()) for other in found):
                    found.append(Stationary(z, curvatures))
        return sorted(found, key=lambda point: -(self.c @ self.shape.columns(point.z[:, None]))[0])

    def jacobian(self, point: Stationary) -> Floats:
        """(k, columns): how the point moves with the coefficients."""
        at = self.shape.at(point.z[:, None])
        H = self._local(self.c, (point.z @ self.span)[None])[1][0]
        pull = self.span.T @ np.einsum("fpk,fp->kp", at.axes, at.first[:, :, 0])
        return np.asarray(-self.span @ np.linalg.solve(H, pull))

    def plausible(self, point: Stationary, root: Floats, seed: int) -> tuple[float, Floats]:
        """The share of plausible surfaces that keep the point, and its 95% limits (2, k).

        Where a surface loses it, it counts as infinitely far in the direction that it left by.
        """
        noise = np.random.default_rng(seed).standard_normal((root.shape[1], _DRAWS // 2))
        c, signs = self.c[:, None] + root @ np.hstack([noise, -noise]), np.sign(point.curvatures)
        start = np.tile(point.z @ self.span, (_DRAWS, 1))
        t, values, kept = self._settle(c, start, signs)
        kept &= (np.sign(values) == signs).all(axis=1)
        if point.kind == "saddle":
            # One that rises where this one falls is another saddle.
            axes = np.linalg.eigh(self._local(self.c, start[:1])[1][0])[1]
            along = np.einsum("ij,nik,kj->nj", axes, self._local(c, t)[1], axes)
            kept &= (np.sign(along) == signs).all(axis=1)
        away = np.copysign(np.inf, (c.T - self.c) @ self.jacobian(point).T)
        z = np.where(kept[:, None], t @ self.span.T, away)
        return float(kept.mean()), np.quantile(z, [0.025, 0.975], axis=0, method="nearest")

    def is_among_the_data(self, point: Stationary) -> bool:
        """Whether it is a weighted mean of individuals, with a few beyond it on every side."""
        from scipy.optimize import nnls

        away = self.span.T @ (self.z - point.z[:, None])
        A = np.vstack([away, np.ones(away.shape[1])])
        if nnls(A, np.eye(len(A))[-1])[1] > 1e-7:
            return False
        # An outlier stretches the hull over empty space. That shows along a trait, or outwards.
        outwards = -np.linalg.pinv(np.atleast_2d(np.cov(away))) @ np.median(away, axis=1)
        along = np.vstack([away, -away, outwards @ away])
        return bool((along >= 0).sum(axis=1).min() >= _FEWEST_BEYOND)
