"""Gradients on traits from a published table of gradients on components (Chong et al. 2018)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fitscape._arrays import Floats
from fitscape.engine.estimates import MOST_COVARIED, Estimates
from fitscape.selection.back_projection import BackProjection
from fitscape.selection.loadings import Loadings, read_loadings
from fitscape.tables.errors import DataError, OptionError
from fitscape.tables.header import name_key
from fitscape.tables.options import Names, one_of, whole
from fitscape.tables.wording import counted, quoted

KINDS = ("eigenvectors", "loadings", "rotated")
# What rounding to two decimals can do to a column's squared length, or to a cosine.
_ROUNDING = 0.04


def back_project(
    loadings: object,
    coefficients: object,
    std_errors: object = None,
    *,
    kind: str | None = None,
    scores: str | None = None,
    eigenvalues: object = None,
    columns: Names | None = None,
    n: int | None = None,
) -> BackProjection:
    """Turn published selection on principal components into selection on the traits.

    Parameters
    ----------
    loadings
        A table, an array or a path, with a row for each trait and a column for each component.
        Traits are named by the index or the first column of text.
    coefficients, std_errors
        The gradient on each component's scores, and its error: in the order of the columns, or
        as a Series or dictionary with their names.
    kind
        "eigenvectors" (columns of unit length), "loadings" (squared length the eigenvalue) or
        "rotated" (loadings after a rotation such as varimax). By default the table tells.
    scores
        "raw" if each score had its eigenvalue as variance, "standardized" if it had variance 1.
        By default raw for eigenvectors and standardized for rotated factors; for loadings the
        standard errors may tell, and otherwise you are asked.
    eigenvalues
        Needed only for eigenvectors with standardized scores.
    columns
        The columns that hold the components, if the table has others.
    n
        The published sample size, for intervals from Student's t in place of the normal.
    """
    named = _names(coefficients) if not isinstance(loadings, np.ndarray | list) else []
    table = read_loadings(loadings, columns, named)
    a = _by_component("coefficients", coefficients, table)
    se = None if std_errors is None else _by_component("std_errors", std_errors, table, True)
    values = None if eigenvalues is None else _by_component("eigenvalues", eigenvalues, table, True)
    k = len(a)
    df = np.inf if n is None else whole("n", n, k + 2) - k - 1

    kind = _kind(table.matrix, kind)
    scores = one_of("scores", scores or _scores(table.matrix, kind, se), ("raw", "standardized"))
    B, formula = _score_weights(table.matrix, kind, scores, values)
    beta = Estimates.bare(B @ a)
    if se is not None:
        root = B * se
        variance = root @ root.T if len(B) <= MOST_COVARIED else (root**2).sum(axis=1)
        beta = Estimates.from_variance(beta.value, variance, df)
    notes = (
        *([] if named or columns else table.notes_on_order()),
        f"The table was read as {_READINGS[kind]}, and the coefficients as gradients on scores "
        f"with {'their eigenvalues as variances' if scores == 'raw' else 'variance 1'}. Check "
        "both against the paper; kind and scores change them.",
        "These gradients describe selection within the published components only, and any errors "
        "take those components as known.",
    )
    return BackProjection(n or 0, notes, table.origin, table.traits, beta, k, formula)


_READINGS = {
    "eigenvectors": "eigenvectors of unit length",
    "loadings": "unrotated loadings",
    "rotated": "the loadings of uncorrelated, rotated factors",
}


def _names(values: object) -> list[str]:
    keys = list(dict(values)) if isinstance(values, pd.Series | Mapping) else []
    return [key for key in keys if isinstance(key, str)]


def _by_component(keyword: str, given: Any, table: Loadings, positive: bool = False) -> Floats:
    if names := {name_key(name): name for name in _names(given)}:
        if set(names) != set(map(name_key, table.components)):
            raise OptionError(
                f"{keyword} are named {quoted(names.values())}, but the components are "
                f"{quoted(table.components)}. Use those names, or give a plain list."
            )
        given = [given[names[name_key(name)]] for name in table.components]
    try:
        values = np.asarray(list(given.values()) if isinstance(given, Mapping) else given, float)
    except (TypeError, ValueError):
        raise OptionError(f"{keyword} must be numbers, one for each component.") from None
    if values.size != len(table.components):
        raise OptionError(
            f"{keyword} has {counted(values.size, 'value')}, but the table has "
            f"{counted(len(table.components), 'component')}: {quoted(table.components)}. If only "
            "some of these are components, name them with columns."
        )
    if not np.isfinite(values).all() or (positive and (values <= 0).any()):
        raise OptionError(f"{keyword} must all be {'above zero' if positive else 'finite'}.")
    return values.ravel()


def _kind(L: Floats, stated: str | None) -> str:
    products = L.T @ L
    lengths = products.diagonal()
    if np.linalg.matrix_rank(L) < L.shape[1]:
        raise DataError(
            "The columns of the table are not independent components. It needs a row for each "
            "trait and a column for each component; if it is the other way round, transpose it."
        )
    unit = bool((np.abs(lengths - 1) < _ROUNDING).all())
    square = bool(
        (
            np.abs(products / np.sqrt(np.outer(lengths, lengths)) - np.eye(len(lengths)))
            < _ROUNDING
        ).all()
    )
    if stated is None:
        if unit and not square:
            raise DataError(
                "The columns have unit length, like eigenvectors, but are not at right angles. "
                "Check the signs and that no trait is left out, or say what they are with kind."
            )
        return "eigenvectors" if unit else "loadings" if square else "rotated"
    if one_of("kind", stated, KINDS) == "eigenvectors" and (np.abs(lengths - 1) > 0.15).any():
        raise DataError(
            f"Eigenvectors have squared length 1, but these columns have "
            f"{', '.join(f'{x:.2f}' for x in lengths)}. They may be loadings, or lack some traits."
        )
    return stated


def _scores(L: Floats, kind: str, se: Floats | None) -> str:
    """Errors are equal for standardized scores, and go as 1 / sqrt(eigenvalue) for raw ones."""
    if kind != "loadings":
        return "raw" if kind == "eigenvectors" else "standardized"
    sds = np.linalg.norm(L, axis=0)
    if se is not None and sds.max() > 1.3 * sds.min():
        for scores, evened in (("standardized", se), ("raw", se * sds)):
            if evened.max() < 1.1 * evened.min():
                return scores
    raise OptionError(
        "These are loadings, so the answer depends on the scores that fitness was regressed on. "
        "Set scores to 'standardized' if each had variance 1 (usual in SPSS and SAS), or to 'raw' "
        "if each had its eigenvalue as variance (usual with R's prcomp)."
    )


def _score_weights(
    L: Floats, kind: str, scores: str, eigenvalues: Floats | None
) -> tuple[Floats, str]:
    """The matrix B that makes the scores from the traits, so that beta = B a."""
    if kind == "eigenvectors" and scores == "raw":
        return L, "β = E a, where E holds the eigenvectors and a the gradients on their scores"
    if kind == "eigenvectors":
        if eigenvalues is None:
            raise OptionError("Eigenvectors with standardized scores need the eigenvalues too.")
        return L / np.sqrt(eigenvalues), (
            "β = E a, where E holds the eigenvectors and a the gradients on standardised scores, "
            "each divided by the root of its eigenvalue"
        )
    if scores == "standardized":
        # L a, the usual slip, is the fitted differential and not the gradient.
        return L @ np.linalg.inv(L.T @ L), (
            "β = L (L′L)⁻¹ a, where L holds the loadings and a the gradients on standardised scores"
        )
    if kind == "rotated":
        raise OptionError("Rotated factors have scores of variance 1. Leave scores out.")
    return L / np.linalg.norm(L, axis=0), (
        "β = E a, where E holds the loadings scaled to unit length and a the gradients on scores"
    )
