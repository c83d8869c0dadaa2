"""Curves as sets of columns: R's bs() and poly(), uncorrelated splines, and steps."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from fitscape._arrays import Floats
from fitscape.models.syntax import Node
from fitscape.tables.errors import DataError, FormulaError

BASES = {"bs": ("df", "degree"), "obs": ("df", "degree"), "poly": ("degree",), "steps": ("df",)}
MOST_DF = 50

Curve = Callable[[Floats], Floats]
"""From n values to (df, n) columns."""


@dataclass(frozen=True)
class Basis:
    call: Node
    argument: Node
    df: int
    degree: int

    @staticmethod
    def of(call: Node) -> "Basis":
        keywords = BASES[call.value]
        misuse = FormulaError(
            f"Cannot read {call.source}. Write it like poly(x, 2) or bs(x, df=5, degree=3), with "
            f"whole numbers up to {MOST_DF} and df no less than degree."
        )
        if not call.arguments or len(call.arguments) > len(keywords) + 1:
            raise misuse
        settings = {}
        for keyword, node in zip(keywords, call.arguments[1:], strict=False):
            named = node.kind == "keyword"
            name, value = (node.value, node.arguments[0]) if named else (keyword, node)
            if name not in keywords or value.kind != "number" or not value.value.isdigit():
                raise misuse
            settings[name] = int(value.value)
        degree = settings.get("degree", 3 if call.value.endswith("bs") else 1)
        df = settings.get("df", degree)
        if not 1 <= degree <= df <= MOST_DF:
            raise misuse
        return Basis(call, call.arguments[0], df, degree)

    def fitted_to(self, x: Floats) -> Curve:
        """With knots or orthogonal polynomials from `x`, which new values then share."""
        if self.call.value == "steps":
            return partial(_steps, cuts_of(x, self.df))
        if (distinct := len(np.unique(x))) <= self.df:
            raise DataError(
                f"{self.call.source} needs more than {self.df} different values of "
                f"{self.argument.source}, and there are {distinct}. Ask for a simpler curve."
            )
        if self.call.value.endswith("bs"):
            knots, weights = knots_of(x, self.df, self.degree), np.eye(self.df + 1)[:, 1:]
            if self.call.value == "obs":
                B = _splines(knots, self.degree, weights, x)
                V = np.linalg.eigh(B @ B.T)[1][:, ::-1]
                weights = weights @ (V * np.sign(V[np.abs(V).argmax(axis=0), np.arange(self.df)]))
            return partial(_splines, knots, self.degree, weights)
        powers = np.vander((x - x.mean()) / x.std(), self.df + 1, increasing=True)
        R = np.asarray(np.linalg.qr(powers, mode="r"))
        return partial(_polynomials, x.mean(), x.std(), np.linalg.inv(R) * np.sign(R.diagonal()))


def knots_of(x: Floats, df: int, degree: int) -> Floats:
    return np.pad(np.quantile(x, np.linspace(0, 1, df - degree + 2)), degree, mode="edge")


def cuts_of(x: Floats, count: int) -> Floats:
    """Quantiles between windows that are closed on the right, without any that would be empty."""
    cuts = np.unique(np.quantile(x, np.arange(1, count) / count))
    filled = np.unique(np.searchsorted(cuts, x))
    return np.asarray(cuts[filled[:-1]])


def _steps(cuts: Floats, x: Floats) -> Floats:
    return np.where(
        np.isnan(x), np.nan, np.searchsorted(cuts, x) == np.arange(len(cuts) + 1)[:, None]
    )


def _splines(knots: Floats, degree: int, weights: Floats, x: Floats) -> Floats:
    """Beyond the knots, the end pieces continue."""
    from scipy.interpolate import BSpline

    return BSpline(knots, weights, degree)(x).T


def _polynomials(mean: float, sd: float, weights: Floats, x: Floats) -> Floats:
    return np.asarray((np.vander((x - mean) / sd, len(weights), increasing=True) @ weights).T[1:])
