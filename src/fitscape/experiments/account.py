"""One model of a selection experiment in words and tables."""

import pandas as pd

from fitscape.display.account import Account, Grid, Row, beside, figure, probability
from fitscape.display.tidy import HEADERS, MOST_ROWS, Block
from fitscape.experiments.describing import subtitle
from fitscape.experiments.experiment import Experiment
from fitscape.experiments.fit import Fit
from fitscape.experiments.fitting import transform_of
from fitscape.experiments.meanings import meanings
from fitscape.experiments.moments import Summaries


def account(fit: Fit, projected: pd.DataFrame | None) -> Account:
    said = [f"The model has {fit.model}. Log-likelihood {fit.loglik:,.2f}; AIC {fit.aic:,.2f}."]
    said[0] += " With drift of the means allowed for:" * (fit.basis is not fit)
    tables = [parameter_grid("Parameters", fit)] * bool(fit.free) + projection_grids(fit, projected)
    title = f"Response of {fit.experiment.trait} to selection"
    return Account(title, subtitle(fit.experiment), said + meanings(fit), tables, methods(fit))


def parameter_rows(fit: Fit) -> list[list[str]]:
    block, rows = Block("", fit.names, None, fit.estimates), []
    for k, j in enumerate(fit.free):
        name, value, error, ends = block.cells(k)
        error = fit.curvature.status.get(j, error)
        drifting = [beside(fit.basis.determined[k], fit.estimates.std_error[k])] * fit.allows_drift
        rows.append([name, value, error, ends, probability(fit.estimates.p_value[k]), *drifting])
    return rows


def parameter_headers(fit: Fit) -> list[str]:
    return ["Parameter", *HEADERS, "p", *["With drift"] * fit.allows_drift]


def parameter_grid(title: str, fit: Fit) -> Grid:
    rows = [Row(row) for row in parameter_rows(fit)]
    return Grid(title, parameter_headers(fit), rows, parameter_caption(fit))


def parameter_caption(fit: Fit) -> str:
    caption = f"On the {fit.model.scale} scale. Each p is against the model without that mechanism."
    return caption + fit.allows_drift * (
        " Estimate ignores drift of the means, as Le Rouzic et al. (2011) did. The other columns "
        "allow for it, so prefer the last."
    )


def projection_grids(fit: Fit, projected: pd.DataFrame | None) -> list[Grid]:
    if projected is None:
        return []
    rows = [
        Row([line, str(t), figure(mean, 4), f"{figure(low, 4)} to {figure(high, 4)}", figure(VA)])
        for line, t, mean, low, high, VA, _ in projected.groupby("line").tail(1).to_numpy()
    ]
    headers = ["Line", "Generation", "Mean", "95% band", "Additive variance"]
    caption = (
        f"With {fit.model}, if selection goes on as lately. The band is for the mean that would be "
        "measured, and is blank where the model runs away."
    )
    return [Grid(f"Projection ({fit.model.scale} scale)", headers, rows[:MOST_ROWS], caption)]


def on_data(experiment: Experiment) -> str:
    where = (
        f", restricted to rows with {experiment.reading.where}" if experiment.reading.where else ""
    )
    size = subtitle(experiment).split(";")[0]
    return (
        f"We analysed the response to selection ({size}{where}) with "
        "the time-series models of Le Rouzic et al. (2011), by maximum likelihood. "
        "Selection gradients came from the observed means and variances, and were taken as known."
    )


def on_errors(fit: Fit) -> str:
    if not (fit.allows_drift or fit.model.is_random):
        return "Intervals are from profiles of that likelihood, which ignores drift of the means."
    breeders = f"{figure(fit.experiment.typical_breeders, 2)} effective breeders"
    if fit.model.needs_laplace:
        return (
            f"Drift of each line's mean and additive variance among {breeders} was integrated out "
            "by Laplace's method. Intervals are Wald's, on the log scale for variances."
        )
    said = (
        "To allow for drift, each line's mean took a random step every generation, whose variance "
        f"was the additive variance over {breeders}, and a Kalman filter gave the likelihood."
    )
    if fit.model.is_random:
        return f"{said} Intervals are from its profiles."
    shifts = " and an environmental shift in each generation of each line" * fit.needs_shifts
    return (
        f"{said} It also had chance changes in heritability, small-sample corrections to the "
        f"gradients and to the variance among families{shifts}. Intervals are from its profiles, "
        "extended where necessary to the estimate without drift."
    )


def methods(fit: Fit) -> str:
    said = [on_data(fit.experiment), f"The model had {fit.model}."]
    if transform_of(fit.model) and isinstance(fit.experiment.source, Summaries):
        shape = "beta-distributed" if fit.model.scale == "logit" else "log-normal"
        said.append(f"Means and variances were converted as for a {shape} trait.")
    if fit.model.has_bulmer:
        said.append("Selection built up linkage disequilibrium as in Bulmer (1971).")
    return " ".join([*said, on_errors(fit)])
