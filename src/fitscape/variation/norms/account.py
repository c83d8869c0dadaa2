"""An analysis of reaction norms in words and tables."""

from dataclasses import replace

import numpy as np

from fitscape.display.account import (
    ABSENT,
    Account,
    Grid,
    Row,
    beside,
    figure,
    interval,
    p_is,
    plus_minus,
    probability,
)
from fitscape.display.tidy import HEADERS, Block, estimates_grid, untested_grid
from fitscape.engine.estimates import Estimates
from fitscape.models.expressions import names_in
from fitscape.tables.wording import counted, listed
from fitscape.variation.derived import METHOD
from fitscape.variation.norms.findings import Findings


def account(found: Findings) -> Account:
    records, columns = found.records, found.records.columns
    parts = [f"{len(records.y):,} records of {len(records.individual.levels):,} individuals"]
    parts[0] += f" in {len(records.sizes):,} environments" * records.are_shared
    parts += [f"{records.repeated:,} seen in more than one"]
    parts += records.origin.said()
    title = f"Reaction norms of {columns.trait} to {found.x_name}"
    return Account(title, "; ".join(parts), _findings(found), _tables(found), _methods(found))


def _findings(found: Findings) -> list[str]:
    tests = found.tests
    said = [_verdict(found)]
    if (genetic := tests.get("genetic_slope")) and np.isfinite(genetic.p_value):
        how = "is" if genetic.p_value < 0.05 else "is no detectable"
        said.append(f"There {how} genetic variation in plasticity ({p_is(genetic.p_value)}).")
    columns = found.records.columns
    # With the environment among the covariates too, its coefficient is not the slope.
    if not set(names_in([columns.environment])) & set(names_in(columns.covariates)):
        said.append(_mean_slope(found))
    if residual := tests.get("residual"):
        how = "differs" if residual.p_value < 0.05 else "does not detectably differ"
        said.append(f"The residual variance {how} among environments ({p_is(residual.p_value)}).")
    table = found.sensitivity.dropna(subset="slope_variance").round({"slope_variance": 12})
    table = table[~table.index.str.startswith("each_with")]
    if len(table) > 1:
        low, high = (str(k) for k in table["slope_variance"].agg(["idxmin", "idxmax"]))
        said.append(
            f"The variance of slopes is from {figure(table['slope_variance'][low], 2)} ({low}) to "
            f"{figure(table['slope_variance'][high], 2)} ({high}), by the residual structure."
        )
        if table["p_value"].get("homogeneous", 1) < 0.05 <= tests["slope"].p_value:
            said[-1] += " One residual variance alone would have shown slopes to differ."
        structure, kind = found.parsimonious.rsplit("_", 1)
        name = found.criterion.upper()
        said.append(f"Parsimony by {name} chooses random {kind}, with the residual {structure}.")
        if (behind := found.models[f"delta_{found.criterion}"][found.parsimonious]) > 10:
            said[-1] += f" That model is {behind:,.0f} behind the best of all."
    for name, e in found.shares.items():
        if np.isfinite(R := e.value).all():
            said.append(
                f"{name.capitalize()} is from {R.min():.2f} to {R.max():.2f} along the gradient."
            )
    return said


def _mean_slope(found: Findings) -> str:
    e = found.blocks(found.best_name)["coefficient"].estimates
    mean = (
        f"{plus_minus(e.value[1], e.std_error[1])} {'(posterior SD)' if found.posteriors else 'SE'}"
    )
    said = (
        f"{'Within individuals' if found.within else 'On average'}, {found.records.columns.trait} "
        f"changes by {mean} for each unit of {found.x_name}"
    )
    said += "." if found.posteriors else f" ({p_is(e.p_value[1])})."
    if among := found.tests.get("within_and_among"):
        how = "differs" if among.p_value < 0.05 else "does not detectably differ"
        said += (
            f" Among them it changes by {plus_minus(e.value[2], e.std_error[2])}, which {how} from "
            f"that ({p_is(among.p_value)})."
        )
    return said


def _verdict(found: Findings) -> str:
    p, e = found.tests["slope"].p_value, found.slope_variance(found.verdict)
    if np.isnan(p):
        return (
            "This design cannot tell variation in plasticity from a residual variance that differs "
            "among environments. That needs three environments, or repeated records in each."
        )
    how = "differ" if p < 0.05 else "do not detectably differ"
    said = f"Individuals {how} in plasticity ({p_is(p)})"
    if np.isnan(e.value[0]):
        return f"{said}."
    ends = interval(e.lower[0], e.upper[0], e.std_error[0])
    return (
        f"{said}: the variance of their slopes is {beside(e.value[0], e.std_error[0])} (95% "
        f"interval {ends})."
    )


def _tables(found: Findings) -> list[Grid]:
    blocks, rows, name = found.blocks(found.best_name), [], found.criterion
    for structure, own in found.sensitivity.iterrows():
        e = found.slope_variance(str(structure))
        variance, _, ends = Block("", [""], None, e).cells(0)[1:]
        aic = (found.models[f"delta_{name}"][f"{structure}_{k}"] for k in ("intercepts", "slopes"))
        cells = [f"{own['residual_parameters']:.0f}", variance, ends, probability(own["p_value"])]
        cells += [f"{delta:,.1f}".replace("nan", ABSENT) for delta in aic]
        rows.append(Row([str(structure), *cells], structure == found.verdict))
    headers = [
        "Residual",
        "Parameters",
        "Slope variance",
        HEADERS[2],
        "p",
        f"Δ{name.upper()} without",
        "with",
    ]
    caption = (
        f"{name.upper()} is above the best, without and with slopes. The verdict's row is bold."
    )
    grids = [Grid("Slopes under each residual structure", headers, rows, caption)]
    fixed = blocks["coefficient"]
    grids.append(
        untested_grid("Coefficients", fixed)
        if found.posteriors
        else estimates_grid("Coefficients", [fixed], term="Term")
    )
    parts = [blocks[kind] for kind in ("variance", "covariance")]
    names = [term + " (covariance)" * k for k, block in enumerate(parts) for term in block.terms]
    kept = [k for k, term in enumerate(names) if not term.startswith("residual")]
    figures = np.vstack([block.figures() for block in parts])[kept]
    random = Block("", [names[k] for k in kept], None, Estimates(*figures.T))
    where = "the individual's mean environment" if found.within else f"{found.x_name} = 0"
    grids.append(untested_grid("Variances", random, caption=f"Intercepts are at {where}."))
    if found.posteriors:
        grids = [replace(g, headers=["SD" if h == "SE" else h for h in g.headers]) for g in grids]
    return [*grids, _along(found)]


def _along(found: Findings) -> Grid:
    records, parts, x = found.records, found.parts, [figure(x, 4) for x in found.gradient.x]
    blocks, rows = [Block("", x, None, e) for e in found.shares.values()], []
    for k, size in enumerate(records.sizes[np.argsort(records.values, stable=True)]):
        shares = (cell for block in blocks for cell in block.cells(k)[1::2])
        rows.append(Row([x[k], f"{size:,}", *(figure(own[k]) for own in parts.values()), *shares]))
    headers = [found.x_name, "Records", *map(str.capitalize, parts)]
    headers += [text for name in found.shares for text in (name.capitalize(), HEADERS[2])]
    return Grid("Variances along the gradient", headers, rows, brief=False)


def _methods(found: Findings) -> str:
    records, columns, fit = found.records, found.records.columns, found.best.fit
    where = f", restricted to those with {columns.where}" if columns.where else ""
    said = [
        f"We fitted linear reaction norms of {columns.trait} to {found.x_name} for each "
        f"{columns.individual}, with correlated random intercepts and slopes, to "
        f"{len(records.y):,} records{where}, by "
        f"{'REML' if fit.restricted else 'maximum likelihood'}."
    ]
    said += [f"We left out {counted(records.dropped, 'incomplete row')}."] * bool(records.dropped)
    said += [
        "The environment was centred within individuals, whose means had a slope of their own "
        "(van de Pol and Wright 2009)."
    ] * found.within
    said += [f"The covariates were {listed(columns.covariates)}."] * bool(columns.covariates)
    if others := [grouping.name for grouping in fit.model.groupings[1:] if not grouping.related]:
        said.append(f"There were also random intercepts for {listed(others)}.")
    said.append(
        f"Each environment had its own residual variance, or shared it with its neighbours until "
        f"it rested on 20 records, which gave {len(fit.point.own)} in all. Variation in slopes was "
        "tested by the likelihood ratio, against an equal mixture of chi-squares (Stram and Lee "
        f"1994). We also compared {counted(len(found.pairs), 'residual structure')} by "
        f"{found.criterion.upper()} (Ramakers et al. 2020). "
        "Repeatability leaves out the variance of the fixed effects."
    )
    if related := fit.model.groupings[-1].related:
        said.append(
            f"A {related.source} of {len(related.levels):,} split the individuals' intercepts and "
            "slopes into additive genetic and permanent parts."
        )
    if found.posteriors:
        said += [
            "Estimates are from the posterior.",
            found.results[found.best_name]._account().methods,
        ]
    return " ".join([*said, *[METHOD] * (not found.posteriors)])
