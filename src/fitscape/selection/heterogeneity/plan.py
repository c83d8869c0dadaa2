"""The models of an analysis of heterogeneity, as formulas."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fitscape._arrays import Floats
from fitscape.engine.surfaces.shapes import Margin, Shape
from fitscape.models.bases import cuts_of, knots_of
from fitscape.selection.regression import two_valued
from fitscape.tables.wording import counted


@dataclass(frozen=True)
class Terms:
    """Of the traits: for all groups, and for each group's own departure."""

    fixed: tuple[str, ...]
    random: tuple[str, ...] | None = None
    intercept: bool = True
    random_intercept: bool = True


@dataclass(frozen=True, eq=False)
class Plan:
    """One trait gets splines and steps, and several a quadratic."""

    traits: tuple[str, ...]
    """As expressions."""
    x: Floats
    """(k, n)"""
    df: int
    degree: int
    windows: int

    @staticmethod
    def of(
        traits: tuple[str, ...], x: Floats, df: int, degree: int, windows: int
    ) -> "tuple[Plan, list[str]]":
        """With fewer splines or windows if ties leave no room for them."""
        plan, distinct = Plan(traits, x, df, degree, windows), len(np.unique(x[0]))
        if len(x) > 1:
            return plan, []
        while plan.df >= distinct or not plan._has_full_rank:
            plan = Plan(traits, x, plan.df - 1, min(plan.degree, plan.df - 1), windows)
        fewer = [counted(plan.df, "spline")] * (plan.df < df)
        fewer += [counted(len(plan.cuts) + 1, "window")] * (len(plan.cuts) + 1 < windows)
        return plan, [
            f"Tied values of the trait leave room for only {' and '.join(fewer)}."
        ] * bool(fewer)

    @property
    def _has_full_rank(self) -> bool:
        if not np.diff(self._knots[self.degree : -self.degree]).all():
            return False
        return bool(np.linalg.matrix_rank(self.basis @ self.basis.T) > self.df)

    @property
    def curve(self) -> str:
        return "spline" if len(self.x) == 1 else "quadratic"

    @property
    def pooled(self) -> str:
        return "spline_fixed" if len(self.x) == 1 else "quadratic"

    @property
    def level(self) -> str:
        return f"{self.curve}_level"

    @property
    def varying(self) -> str:
        return f"{self.curve}_random"

    @cached_property
    def _knots(self) -> Floats:
        return knots_of(self.x[0], self.df, self.degree)

    @cached_property
    def cuts(self) -> Floats:
        return cuts_of(self.x[0], self.windows)

    def _splines(self, first: int) -> Any:
        from scipy.interpolate import BSpline

        return BSpline(self._knots, np.eye(self.df + 1)[:, first:], self.degree)

    def columns(self, model: str, x: Floats) -> Floats:
        """Those that one trait has in this model, at any values."""
        if model.startswith("step"):
            return np.eye(len(self.cuts) + 1)[:, np.searchsorted(self.cuts, x)]
        return np.array([x, x**2]) if model == "quadratic" else np.asarray(self._splines(1)(x).T)

    @cached_property
    def shape(self) -> Shape:
        """The columns of the curve, as functions of `z`."""
        if len(self.x) > 1:
            return Shape.polynomial(len(self.x), 2, np.flatnonzero(~two_valued(self.x.T)).tolist())
        factors = np.array([2 + np.arange(self.df), np.zeros(self.df, int)])
        return Shape(np.eye(1), (Margin(np.ones(1), self._splines(1)),), factors)

    @cached_property
    def z(self) -> Floats:
        """One trait keeps its units, so that rounding moves no value across a knot."""
        x = self.x
        return x if len(x) == 1 else (x - x.mean(axis=1)[:, None]) / x.std(axis=1, ddof=1)[:, None]

    @cached_property
    def basis(self) -> Floats:
        """Columns that span the curve and a constant, and favour neither end of a trait."""
        if len(self.x) == 1:
            return np.asarray(self._splines(0)(self.x[0]).T)
        return np.vstack([np.ones(self.x.shape[1]), self.shape.columns(self.z)])

    @cached_property
    def kernels(self) -> list[Floats]:
        """In that basis: any departure, and one of slope and curvature, or of slopes alone."""
        B, k = self.basis, len(self.x)
        if k > 1:
            R = np.linalg.cholesky(B @ B.T + 1e-9 * np.eye(len(B)))
            orthogonal = np.linalg.inv(R).T.astype(np.float64)
            return [orthogonal[:, 1:], orthogonal[:, 1 : k + 1]]
        powers = np.vander((self.x[0] - self.x.mean()) / self.x.std(), min(self.df, 2) + 1, True)
        simple = np.linalg.lstsq(B.T, np.linalg.qr(powers)[0][:, 1:])[0]
        return [np.eye(len(B)), simple.astype(np.float64)]

    def models(self) -> dict[str, Terms]:
        if len(self.x) > 1:
            z = ["", *(f"scale({trait})" for trait in self.traits)]
            terms = tuple(
                z[i] if not j else f"I({z[i]}^2 / 2)" if i == j else f"I({z[i]} * {z[j]})"
                for i, j in self.shape.factors.T
            )
            named = {"quadratic": None, "quadratic_level": (), "quadratic_random": terms}
            return {"null": Terms(()), **{k: Terms(terms, random) for k, random in named.items()}}
        (x,) = self.traits
        spline = (f"bs({x}, df={self.df}, degree={self.degree})",)
        orthogonal, steps = (f"o{spline[0]}",), (f"steps({x}, {self.windows})",)
        return {
            "null": Terms(()),
            "quadratic": self.parabola,
            "spline_fixed": Terms(spline),
            "spline_level": Terms(spline, ()),
            "spline_random": Terms(spline, spline),
            "spline_orthogonal": Terms(orthogonal, orthogonal),
            "step_fixed": Terms(steps, None, False),
            "step_random": Terms(steps, steps, False, False),
        }

    @property
    def parabola(self) -> Terms:
        (x,) = self.traits
        return Terms((f"I({x})", f"I(({x})^2)"))
