"""The Lande-Arnold design, and its fit: w on covariates, z, z_i^2 / 2 and z_i z_j."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitscape._arrays import Floats, Ints, Mask
from fitscape.engine.least_squares import Fit, chunks, independent, triangle
from fitscape.models.terms import MOST_CELLS
from fitscape.selection.population import Target, centre
from fitscape.selection.settings import Notes
from fitscape.tables.errors import EstimationError
from fitscape.tables.memory import check_memory
from fitscape.tables.wording import counted, listed, quoted, shown

MOST_QUADRATIC_TRAITS = 50
MOST_LINEAR_TRAITS = 2_000
# With fewer to spare, leaving out one row leaves a perfect fit.
SPARE_ROWS = 2


@dataclass(frozen=True)
class Pairs:
    """The entries of gamma that a model has: squares first, then products."""

    i: Ints
    j: Ints

    @staticmethod
    def of(p: int, squared: Ints | None = None) -> "Pairs":
        squared = np.arange(p) if squared is None else squared
        i, j = np.triu_indices(p, 1)
        return Pairs(np.concatenate([squared, i]), np.concatenate([squared, j]))

    def __len__(self) -> int:
        return len(self.i)

    @property
    def halves(self) -> Floats:
        """A square enters as z^2 / 2, so that its coefficient is gamma itself."""
        return np.where(self.i == self.j, 0.5, 1.0)

    def names(self, traits: tuple[str, ...]) -> list[str]:
        return [f"{traits[i]}:{traits[j]}" for i, j in zip(self.i, self.j, strict=True)]

    def matrix(self, values: Floats, p: int) -> Floats:
        """Symmetric matrices from their entries on the last axis; NaN where there is no term."""
        full = np.full((*values.shape[:-1], p, p), np.nan)
        full[..., self.i, self.j] = full[..., self.j, self.i] = values
        return full


NO_PAIRS = Pairs.of(0)


@dataclass(frozen=True, eq=False)
class Regression:
    target: Target
    columns: Floats
    """[1, covariates, z, quadratic terms, w], all but the first centred within groups."""
    centres: Floats
    """What was taken out of each column, (groups, K)."""
    covariates: Ints
    """Those of the population that add something here."""
    pairs: Pairs
    fit: Fit
    """The largest model: quadratic if there are pairs, and otherwise linear."""
    notes: Notes

    @staticmethod
    def of(target: Target, *, quadratic: bool) -> "Regression":
        notes: Notes = {}
        covariates, C = useful_covariates(target)
        n, p = target.z.shape
        k = len(covariates) + p
        _check_room(target, k)
        pairs = _choose_pairs(target, k, notes) if quadratic else NO_PAIRS

        A = np.empty((n, k + len(pairs) + 2))
        A[:, 0], A[:, 1 : k - p + 1], A[:, -1] = 0, C, target.w
        halves = pairs.halves
        for rows in chunks(*A.shape):
            z = A[rows, k - p + 1 : k + 1] = target.z[rows]
            A[rows, k + 1 : -1] = z[:, pairs.i] * z[:, pairs.j] * halves
        size = np.einsum("ij,ij->j", A, A)[1:-1]
        size[: k - p] = n * C.var(axis=0)
        centres = centre(A, target.sizes)
        A[:, 0] = 1

        R = triangle(A[:, 1:])
        estimable = independent(R[:, :-1], size)
        if not estimable[:k].all():
            raise EstimationError(_dependency(target, covariates, R, int(estimable.argmin())))
        if not estimable.all():
            lost = np.array(pairs.names(target.population.traits))[~estimable[k:]]
            notes["gamma"] = (
                f"Gamma is missing: the traits take too few combinations of values to tell "
                f"{quoted(lost, most=3)} from the other terms."
            )
            kept = np.r_[: k + 1, -1]
            A, centres, pairs = A[:, kept], centres[:, kept], NO_PAIRS
        K = A.shape[1] - 2
        fit = Fit(A[:, 1:-1], A[:, -1], R[:K, :K], R[:K, -1], target.sizes)
        return Regression(target, A, centres, covariates, pairs, fit, notes)

    @property
    def p(self) -> int:
        return len(self.target.population.traits)

    @property
    def k(self) -> int:
        """The columns of the linear model, without intercepts."""
        return len(self.covariates) + self.p

    @cached_property
    def linear(self) -> Fit:
        return self.fit.leading(self.k) if self.pairs else self.fit

    def coefficients(self) -> dict[str, tuple[Fit, slice]]:
        """Where each quantity is found. Beta is always that of the linear model."""
        c = len(self.covariates)
        found = {"beta": (self.linear, slice(c, self.k))}
        if self.pairs:
            found["gamma"] = (self.fit, slice(self.k, None))
        # Once a column is dropped as redundant, the others' coefficients mean something else.
        if c and c == len(self.target.population.covariate_names):
            found["coefficient"] = (self.linear, slice(0, c))
        return found

    def variance_inflation(self) -> Floats:
        own = slice(self.k - self.p, self.k)
        squares = (self.linear.R[:, own] ** 2).sum(axis=0)
        return np.asarray(self.linear.unscaled_covariance.diagonal()[own] * squares)


def useful_covariates(target: Target) -> tuple[Ints, Floats]:
    """Those that vary within groups and repeat no others, and their columns."""
    C = target.population.covariates[target.rows]
    varying = np.flatnonzero(np.ptp(C, axis=0) > 1e-13 * np.abs(C[0]))
    if len(varying):
        size = C[:, varying].var(axis=0) * len(C)
        varying = varying[independent(triangle(target.centred(C[:, varying])), size)]
    return varying, C[:, varying]


def _check_room(target: Target, k: int) -> None:
    n, p = target.z.shape
    if n < k + len(target.sizes) + SPARE_ROWS or p > MOST_LINEAR_TRAITS:
        others = f" and {counted(k - p, 'covariate column')}" * (k > p)
        limit = f"at least {k + len(target.sizes) + SPARE_ROWS:,} rows, and there are {n:,}"
        if p > MOST_LINEAR_TRAITS:
            limit = f"no more than {MOST_LINEAR_TRAITS:,} traits"
        advice = " Use fewer traits, or set components to regress on their principal components."
        raise EstimationError(
            f"Least squares on {counted(p, 'trait')}{others} needs {limit}.{advice * (p > 1)}"
        )


def _choose_pairs(target: Target, k: int, notes: Notes) -> Pairs:
    n, p = target.z.shape
    if p > MOST_QUADRATIC_TRAITS:
        notes["gamma"] = (
            f"Gamma is missing: it is fitted for at most {MOST_QUADRATIC_TRAITS} traits or "
            f"components, and there are {p:,}."
        )
        return NO_PAIRS
    binary = two_valued(target.x)
    pairs = Pairs.of(p, np.flatnonzero(~binary))
    K = k + len(target.sizes) + len(pairs)
    if n < K + SPARE_ROWS:
        room = n - SPARE_ROWS - len(target.sizes) - (k - p)
        most = int((np.sqrt(9 + 8 * room) - 3) / 2)
        notes["gamma"] = (
            f"Gamma is missing: the quadratic model has {K:,} coefficients, too many for {n:,} "
            "rows." + f" There is room for {counted(most, 'trait')} or components." * (most > 0)
        )
        return NO_PAIRS
    if n * K > MOST_CELLS:
        notes["gamma"] = (
            f"Gamma is missing: {K:,} coefficients for {n:,} rows pass the limit of "
            f"{MOST_CELLS:,} cells in a design. Use fewer traits, or set components."
        )
        return NO_PAIRS
    remedy = "Use fewer traits, or set gamma to False (--no-gamma)."
    check_memory(2 * n * K, f"Gamma, with {K:,} coefficients for {n:,} rows,", remedy)
    if binary.any():
        names = quoted(np.array(target.population.traits)[binary])
        notes["two values"] = f"A trait with only two values has no curvature: {names}."
    return pairs


def two_valued(x: Floats) -> Mask:
    binary = np.ones(x.shape[1], bool)
    for rows in (x[:50], x):  # the first rows clear nearly every trait
        left = rows[:, binary]
        binary[binary] = ((left == left.min(axis=0)) | (left == left.max(axis=0))).all(axis=0)
    return binary


def _dependency(target: Target, covariates: Ints, R: Floats, j: int) -> str:
    population = target.population
    names = [*(population.covariate_names[c] for c in covariates), *population.traits]
    lengths = np.linalg.norm(R[:, : j + 1], axis=0)
    shares = np.abs(np.linalg.solve(R[:j, :j], R[:j, j])) * lengths[:j]
    parts = [shown(names[i]) for i in np.flatnonzero(shares > 1e-4 * lengths[j])]
    return (
        f"{shown(names[j])} can be computed exactly from {listed(parts) or 'the groups'}, so "
        "selection on it cannot be told apart. Leave one of them out"
        + (", or set components." if not shares[: len(covariates)].any() else ".")
    )
