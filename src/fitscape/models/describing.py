"""The words and tables that every likelihood fit has."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from fitscape._arrays import Floats
from fitscape.display.account import ABSENT, Grid, Row, figure, p_is, plus_minus, probability
from fitscape.display.tidy import HEADERS, Block
from fitscape.models.fitted import Fitted
from fitscape.tables.wording import listed

_MOST_NAMED = 5


def coefficient_grid(title: str, block: Block, df: Floats | float, caption: str) -> Grid:
    """It has a column of degrees of freedom if each coefficient has its own."""
    rows = []
    for i, p in enumerate(block.estimates.p_value):
        degrees = []
        if isinstance(df, np.ndarray):
            degrees = [ABSENT if np.isnan(p) else ">1,000" if df[i] > 1000 else figure(df[i])]
        rows.append(Row([*block.cells(i), *degrees, probability(p)], stressed=p < 0.05))
    headers = ["Term", *HEADERS, *["df"] * isinstance(df, np.ndarray), "p"]
    return Grid(title, headers, rows, f"{caption} Bold marks p < 0.05.".strip())


def clear_effects(block: Block, response: str) -> list[str]:
    names, e = block.terms, block.estimates
    terms = [
        int(k)
        for k in np.argsort(e.p_value, kind="stable")
        if not names[int(k)].endswith("(Intercept)") and np.isfinite(e.p_value[k])
    ]
    found = [k for k in terms if e.p_value[k] < 0.05]
    sizes = [plus_minus(e.value[k], e.std_error[k]) + " SE" * (k == found[0]) for k in found]
    clear = [f"{names[k]} ({v}, {p_is(e.p_value[k])})" for k, v in zip(found, sizes, strict=True)]
    if clear:
        return [f"Clear effects on {response}: {listed(clear, most=_MOST_NAMED)}."]
    none = f"Intercepts aside, no single coefficient for {response} differed detectably from zero."
    return [none] * bool(terms)


def fit_grid(loglik: float, df: int, *, restricted: bool = False) -> Grid:
    headers = [f"{'Restricted log' if restricted else 'Log'}-likelihood", "Parameters", "AIC"]
    cells = [f"{loglik:,.3f}", f"{df:,}", f"{2 * (df - loglik):,.2f}"]
    return Grid("Fit", headers, [Row(cells)], labels=0)


def aic_table(fits: Mapping[str, Fitted]) -> pd.DataFrame:
    """For each fit: df, loglik, aic, delta_aic and its Akaike weight."""
    figures = [(fit.df, fit.loglik, fit.aic) for fit in fits.values()]
    table = pd.DataFrame(figures, list(fits), ["df", "loglik", "aic"])
    table["delta_aic"] = table["aic"] - table["aic"].min()
    return table.assign(weight=akaike_weights(table["delta_aic"]))


def akaike_weights(delta_aic: "pd.Series[float]") -> Floats:
    odds = np.exp(-delta_aic.to_numpy() / 2)
    return np.asarray(odds / np.nansum(odds))
