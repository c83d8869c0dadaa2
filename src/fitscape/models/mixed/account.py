"""A mixed fit in words and tables."""

import numpy as np

from fitscape.display.account import (
    Account,
    figure,
)
from fitscape.display.tidy import Block, untested_grid
from fitscape.models.describing import clear_effects, coefficient_grid, fit_grid
from fitscape.models.mixed.fit import Fit
from fitscape.models.mixed.parameters import Parameters
from fitscape.models.mixed.response import IN_WORDS
from fitscape.tables.wording import counted, listed

SCALES = {
    "gaussian": "",
    "binomial": "log odds",
    "poisson": "log mean",
    "negative_binomial": "log mean",
}


def how_fitted(fit: Fit) -> str:
    if fit.restricted:
        return "REML"
    if fit.model.family == "gaussian" or not fit.model.groupings:
        return "maximum likelihood"
    nodes = fit.optimum.nodes
    return (
        f"maximum likelihood ({'Laplace' if nodes == 1 else f'{nodes}-node adaptive quadrature'})"
    )


def account(parameters: Parameters) -> Account:
    fit, model, blocks = parameters.fit, parameters.model, parameters.blocks()
    levels = {g.name: f"{len(g.labels.levels):,} levels of {g.name}" for g in model.groupings}
    parts = [model.formula, f"{IN_WORDS[model.family]}, by {how_fitted(fit)}"]
    parts += [listed([counted(len(fit.y), "row"), *levels.values()])]
    parts += [f"from {model.origin.name}"] if model.origin else []
    scale = SCALES[model.family] and f" ({SCALES[model.family]})"

    tables = []
    if "coefficient" in blocks:
        coding, title = model.fixed.coding, f"Coefficients{scale}"
        caption = "Each level of a factor is compared with its first."
        caption *= bool(coding.levels and coding.intercept)
        tables.append(coefficient_grid(title, blocks["coefficient"], parameters.df, caption))
    for quantity, title, caption in (
        ("variance", f"Variances{scale}", "A name alone is an intercept, and name:term a slope."),
        ("correlation", "Correlations", "Between the effects of one level."),
        ("log_residual", "Log of the residual variance", ""),
        ("size", "Negative binomial size", "The variance is mean + mean² / size."),
    ):
        if quantity in blocks:
            tables.append(untested_grid(title, blocks[quantity], caption=caption))
    summary = fit_grid(fit.loglik, fit.df, restricted=fit.restricted)
    title = f"{'Mixed model' if model.groupings else 'Model'} of {model.response}"
    return Account(
        title, "; ".join(parts), _findings(parameters, blocks), tables, methods(fit), [summary]
    )


def _findings(parameters: Parameters, blocks: dict[str, Block]) -> list[str]:
    model = parameters.model
    said = clear_effects(blocks["coefficient"], model.response) if "coefficient" in blocks else []
    if model.groupings and (block := blocks.get("variance")):
        values = block.estimates.value
        if all(g.effects.names == ("(Intercept)",) and not g.related for g in model.groupings) and (
            model.family == "gaussian" and model.residual is None and np.isfinite(values).all()
        ):
            shares = [
                f"{term} {value / values.sum():.0%}"
                for term, value in zip(block.terms, values, strict=True)
            ]
            said.append(f"Of the variance that the fixed effects leave: {listed(shares)}.")
        else:
            sds = [
                f"{term} {figure(np.sqrt(value))}"
                for term, value in zip(block.terms, values, strict=True)
                if np.isfinite(value) and not term.startswith("residual")
            ]
            said += [f"Standard deviations among levels: {listed(sds)}."] * bool(sds)
    return said


def methods(fit: Fit) -> str:
    model = fit.model
    link = {"gaussian": "", "binomial": " and a logit link"}.get(model.family, " and a log link")
    link += " (Nelder and Wedderburn 1972)" * bool(link)
    said = [
        f"We fitted the model {model.formula} to {counted(len(fit.y), 'complete record')}, "
        f"with {IN_WORDS[model.family]} errors{link}, by {how_fitted(fit)}."
    ]
    if model.groupings:
        said.append("The notation is that of Bates et al. (2015), and random effects were normal.")
    if related := dict.fromkeys(g.name for g in model.groupings if g.related):
        said.append(f"The effects of {listed(related)} covaried as their relationship matrix.")
    if model.residual_groups:
        said.append(f"Each level of {model.extras.residual} had its own residual variance.")
    elif model.residual:
        said.append(f"The log of the residual variance was linear in {model.extras.residual}.")
    if len(fit.point.theta) + len(fit.point.own):
        said.append(
            "Intervals and tests for coefficients use Student's t, with degrees of freedom after "
            "Satterthwaite (1946). Intervals for variances are from a shifted chi-square "
            "approximation that stops at zero."
        )
    else:
        said.append("Intervals and tests for coefficients are Wald's.")
    return " ".join(said)
