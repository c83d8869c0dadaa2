"""Drift of the mean and of the additive variance, integrated out by Laplace's method.

The unknowns z are the standard normal (u, w) of each line's steps, and h(z) is minus the log of
their joint density with the data. Arrays are (copies, lines, generations): each copy carries one
parameter's derivative in its imaginary part.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fitscape._arrays import Floats
from fitscape.engine.response import recursion as r
from fitscape.engine.response.jets import Jet
from fitscape.engine.response.problem import Peak, Point, Problem
from fitscape.engine.response.series import BETA, DELTA, MEAN, SQUARES, N, Q

MOST_GENERATIONS, MOST_CELLS = 100, 1_000
_TINY = 1e-30


@dataclass(frozen=True, eq=False)
class Laplace(Problem):
    _modes: list[Floats] = field(default_factory=list, init=False)
    """The last z, from which the next search starts."""

    @cached_property
    def filtered(self) -> Problem:
        return Problem(self.series, self.form, self.given, self.free, self.tied, self.signed)

    @cached_property
    def _moving(self) -> list[int]:
        """The parts of the state that drift can reach."""
        used = {*self.free, *np.flatnonzero(self.given != r.neutral()).tolist()}
        lagged = bool(used & {r.KA2, r.KA3, r.KE2, r.KE3})
        moving = [0, 1, *[2] * self.form[r.BULMER], *[4, 5] * lagged]
        return moving + [3, *[6, 7] * lagged] * (r.KC in used)

    def _walk(self, p: list[Any], z: Any) -> Any:
        """The states, (8, copies, lines, generations)."""
        data, T = self.series.data, z.shape[-1]
        states, state = np.empty((8, *z.shape[1:]), z.dtype), r.founders(p)
        for t in range(T):
            for j, part in enumerate(state):
                states[j, ..., t : t + 1] = part
            state, at = tuple(states[..., t : t + 1]), np.s_[..., t : t + 1]
            now = r.variances(p, self.form, state)
            state = r.drifted(p, self.form, state, now, *data[BETA:][at], *z[at])
        return states

    def _misfit(self, p: list[Any], mu: Any, VP: Any) -> Any:
        n, m, squares = self.series.data[[N, MEAN, SQUARES]]
        log = Jet.log if isinstance(VP, Jet) else np.log
        spread, error = VP + n * p[r.VME], mu - m
        logs = (n - 1) * log(VP) + log(spread) + n * np.log(2 * np.pi)
        return 0.5 * (logs + squares * (1 / VP) + n * error * error * (1 / spread))

    def _h(self, p: list[Any], z: Any, states: Any) -> Any:
        """For each line; infinite where drift would take more variance than there is."""
        VA, VP, _ = r.variances(p, self.form, tuple(states))
        h = (self._misfit(p, states[0], VP) + (z * z).sum(axis=0) / 2).sum(axis=-1)
        q = self.series.data[Q]
        possible = (1 + np.sqrt(2 * q / (1 - q)) * z[1].real > 0).all(axis=-1)
        return np.where(possible & np.isfinite(h + VA.sum(axis=-1)), h, np.inf)

    def _derivatives(self, p: list[Any], z: Any, states: Any) -> tuple[Any, Any]:
        """Of h, by the adjoint of the recursion: (copies, lines, 2 T) and its square."""
        moving, (_, B, L, T) = self._moving, z.shape
        m, jets = len(moving), Jet.inputs([*states[moving], *z])
        state = tuple(jets[moving.index(j)] if j in moving else states[j] for j in range(8))
        now = r.variances(p, self.form, state)
        misfit = self._misfit(p, state[0], now[1])
        after = r.drifted(p, self.form, state, now, *self.series.data[[BETA, DELTA, Q]], *jets[m:])
        after = tuple(after[j] + 0 * jets[0] for j in moving)

        def spread(part: Any) -> Any:
            return np.broadcast_to(part, (*part.shape[:-3], B, L, T))

        F = np.stack([spread(jet.gradient) for jet in after]).transpose(4, 2, 3, 0, 1)
        own = spread(misfit.gradient).transpose(3, 1, 2, 0)
        pull, adjoint = np.zeros((T, B, L, m + 2), z.dtype), np.zeros((T + 1, B, L, m), z.dtype)
        for t in reversed(range(T)):
            pull[t] = own[t] + (adjoint[t + 1][..., None, :] @ F[t])[..., 0, :]
            adjoint[t] = pull[t][..., :m]
        weights = adjoint[1:].transpose(3, 1, 2, 0)
        bend = misfit.hessian + sum(w * jet.hessian for w, jet in zip(weights, after, strict=True))
        reach = np.zeros((B, L, T, m + 2, 2 * T), z.dtype)
        for t in range(T):
            reach[:, :, t, m, t] = reach[:, :, t, m + 1, T + t] = 1
            if t:
                reach[:, :, t, :m] = F[t - 1] @ reach[:, :, t - 1]
        bent = (bend.transpose(2, 3, 4, 0, 1) @ reach).reshape(B, L, -1, 2 * T)
        H = reach.reshape(bent.shape).swapaxes(-1, -2) @ bent + np.eye(2 * T)
        gradient = pull[..., m:].transpose(1, 2, 3, 0) + z.transpose(1, 2, 0, 3)
        return gradient.reshape(B, L, 2 * T), H

    def _moved(self, z: Any, step: Any) -> Any:
        return z - step.reshape(*step.shape[:2], 2, -1).transpose(2, 0, 1, 3)

    def _mode(self, p: list[Any], z: Floats) -> tuple[Floats, Floats, Floats] | None:
        """z, h and its Hessian, by Newton's method."""
        h = self._h(p, z, states := self._walk(p, z))
        for _ in range(60):
            gradient, H = self._derivatives(p, z, states)
            if not (np.isfinite(h).all() and np.isfinite(H).all()):
                return None
            least = np.linalg.eigvalsh(H)[..., :1, None]
            lifted = H + np.eye(H.shape[-1]) * np.where(least > 0, 0, 0.5 - 2 * least)
            step = np.linalg.solve(lifted, gradient[..., None])[..., 0]
            if np.abs(step).max() < 1e-8:
                break
            for _ in range(30):
                trial = self._moved(z, step)
                lower = self._h(p, trial, states := self._walk(p, trial))
                if not (worse := ~(lower <= h + 1e-10 * np.abs(h))).any():
                    break
                step[worse] /= 4
            else:
                return None
            z, h = trial, lower
            if np.abs(step).max() < 1e-8:  # stalled on a kink
                break
        return (z, h, H) if (least > 0).all() else None

    def at(self, x: Floats) -> Point:
        """Its information and rows are the filter's, which only set scales and draw figures."""
        point, values, M = self.filtered.at(x), self.p_of(x), self.linear[1]
        origin = np.zeros((2, 1, *self.series.seen.shape))
        with np.errstate(all="ignore"):
            starts = (self._mode(values.tolist(), z) for z in (*self._modes, origin))
            if (mode := next(filter(None, starts), None)) is None:
                return point._replace(loglik=-np.inf)
            z, h, H = mode
            self._modes[:] = [z]
            loglik = float(-h.sum() - np.linalg.slogdet(H)[1].sum() / 2)
            if not len(x):
                return point._replace(loglik=loglik)
            p = [
                (value + 1j * _TINY * own)[:, None, None] if own.any() else value
                for value, own in zip(values.tolist(), M.T, strict=True)
            ]
            # One of Newton's steps gives the mode its exact imaginary part.
            copies, inverse = np.repeat(z, len(x), axis=1).astype(complex), np.linalg.inv(H)
            pull = self._derivatives(p, copies, self._walk(p, copies))[0]
            copies = self._moved(copies, 1j * (inverse @ pull.imag[..., None])[..., 0])
            states = self._walk(p, copies)
            traces = (inverse * self._derivatives(p, copies, states)[1].imag).sum(axis=(1, 2, 3))
            gradient = -(self._h(p, copies, states).imag.sum(axis=1) + traces / 2) / _TINY
        return point._replace(loglik=loglik, gradient=gradient)

    def climb(self, p: Floats, steps: int = 400, tolerance: float = 1e-9) -> Peak:
        return self.polish(p, min(steps, 100))
