"""A mixed fit in words and tables."""

import numpy as np

from fitscape.display.account import Account, figure
from fitscape.display.tidy import Block, untested_grid
from fitscape.engine.likelihood.fitting import PROPAGATION
from fitscape.models.describing import clear_effects, coefficient_grid, fit_grid
from fitscape.models.mixed.fit import Fit
from fitscape.models.mixed.model import Model
from fitscape.models.mixed.parameters import Parameters
from fitscape.models.mixed.response import IN_WORDS, LINKS
from fitscape.tables.wording import counted, listed

SCALES = {
    "gaussian": "",
    "binomial": "log odds",
    "poisson": "log mean",
    "negative_binomial": "log mean",
}
TABLES = {
    "variance": ("Variances", "A name alone is an intercept, and name:term a slope."),
    "correlation": ("Correlations", "Between the effects of one level."),
    "log_residual": ("Log of the residual variance", ""),
    "size": ("Negative binomial size", "The variance is mean + mean² / size."),
}
"""The title and caption of each table after the coefficients."""


def how_fitted(fit: Fit) -> str:
    if fit.restricted:
        return "REML"
    if fit.model.family == "gaussian" or not fit.model.groupings:
        return "maximum likelihood"
    nodes = fit.optimum.nodes
    named = {1: "Laplace", PROPAGATION: "expectation propagation"}
    return f"maximum likelihood ({named.get(nodes, f'{nodes}-node adaptive quadrature')})"


def subtitle(model: Model, how: str) -> str:
    levels = {g.name: f"{len(g.labels.levels):,} levels of {g.name}" for g in model.groupings}
    parts = [model.formula, f"{IN_WORDS[model.family]}, {how}"]
    parts += [listed([counted(len(model.y), "row"), *levels.values()])]
    parts += model.origin.said()
    return "; ".join(parts)


def is_residual(term: str) -> bool:
    return term.partition("[")[0] == "residual"


def account(parameters: Parameters) -> Account:
    fit, model, blocks = parameters.fit, parameters.model, parameters.blocks()
    scale = SCALES[model.family] and f" ({SCALES[model.family]})"

    tables = []
    if "coefficient" in blocks:
        coding, title = model.fixed.coding, f"Coefficients{scale}"
        caption = "Each level of a factor is compared with its first."
        caption *= bool(coding.levels and coding.intercept)
        tables.append(coefficient_grid(title, blocks["coefficient"], parameters.df, caption))
    for quantity, (title, caption) in TABLES.items():
        if quantity in blocks:
            title += scale * (quantity == "variance")
            tables.append(untested_grid(title, blocks[quantity], caption=caption))
    summary = fit_grid(fit.loglik, fit.df, restricted=fit.restricted)
    title = f"{'Mixed model' if model.groupings else 'Model'} of {model.response}"
    about = subtitle(model, f"by {how_fitted(fit)}")
    return Account(title, about, _findings(parameters, blocks), tables, methods(fit), [summary])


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
                if np.isfinite(value) and not is_residual(term)
            ]
            said += [f"Standard deviations among levels: {listed(sds)}."] * bool(sds)
    return said


def structure(model: Model) -> list[str]:
    """Sentences for the methods, on the random terms and the residual."""
    said = []
    if model.groupings:
        said.append("The notation is that of Bates et al. (2015), and random effects were normal.")
    if related := dict.fromkeys(g.name for g in model.groupings if g.related):
        said.append(f"The effects of {listed(related)} covaried as their relationship matrix.")
    if model.residual_groups:
        said.append(f"Each level of {model.extras.residual} had its own residual variance.")
    elif model.residual:
        said.append(f"The log of the residual variance was linear in {model.extras.residual}.")
    return said


def methods(fit: Fit) -> str:
    model = fit.model
    link = f" and a {LINKS[model.family]} link" * (model.family != "gaussian")
    link += " (Nelder and Wedderburn 1972)" * bool(link)
    said = [
        f"We fitted the model {model.formula} to {counted(len(fit.y), 'complete record')}, "
        f"with {IN_WORDS[model.family]} errors{link}, by {how_fitted(fit)}."
    ]
    said += structure(model)
    if len(fit.point.theta) + len(fit.point.own):
        said.append(
            "Intervals and tests for coefficients use Student's t, with degrees of freedom after "
            "Satterthwaite (1946). Intervals for variances are from a shifted chi-square "
            "approximation that stops at zero."
        )
    else:
        said.append("Intervals and tests for coefficients are Wald's.")
    return " ".join(said)
