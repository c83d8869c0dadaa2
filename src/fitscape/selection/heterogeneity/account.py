"""An analysis of heterogeneity in words and tables."""

from itertools import pairwise

import numpy as np

from fitscape.display.account import (
    ABSENT,
    Account,
    Grid,
    Row,
    figure,
    interval,
    p_is,
    plus_minus,
    probability,
)
from fitscape.display.tidy import HEADERS, Block, untested_grid
from fitscape.models.mixed.response import IN_WORDS, LINKS
from fitscape.selection.heterogeneity.findings import Findings
from fitscape.tables.wording import counted, listed


def account(found: Findings) -> Account:
    study, rows = found.study, found.rows
    parts = [f"Fitness: {study.request.fitness[0]} ({IN_WORDS.get(rows.family, 'aster model')})"]
    groups = counted(len(rows.group.levels), "group")
    parts += [f"{len(rows.W):,} {study.individuals} in {groups} by {study.by}"]
    parts += study.origin.said()
    tables = [_tests(found), _models(found), *_gradients(found), *_components(found)]
    if found.optimum:
        names = {"mean": "Mean optimum", "sd": "SD of the optimum", "width": "Width of the peak"}
        block = Block(
            "", [names[name] for name in found.optimum.names], None, found.optimum.estimates
        )
        tables.append(untested_grid("A moving optimum", block, "", "In the trait's own units."))
    title = f"Does selection on {listed(found.traits, most=3)} differ by {study.by}?"
    return Account(title, "; ".join(parts), _findings(found), tables, _methods(found))


def _findings(found: Findings) -> list[str]:
    level, shape, said = found.differences.level, found.differences.shape, []
    for what, test in (("level of fitness", level), ("shape of the fitness function", shape)):
        verdict = "differs" if test.p_value < 0.05 else "does not detectably differ"
        said.append(f"The {what} {verdict} among groups ({p_is(test.p_value)}).")
        if np.isnan(test.p_value):
            said[-1] = f"The groups hold too little variation to test the {what}."
    if found.ranges:
        spans = (f"from {figure(low)} to {figure(high)}" for low, high in found.ranges)
        said.append(
            f"Beyond their level, the groups differ where {found.traits[0]} is {listed(spans)}."
        )
    elif shape.p_value < 0.05 and len(found.traits) == 1:
        said.append(
            "That difference is spread along the trait: no one part of its range stands out."
        )
    scale, on_link = list(found.differences.shapes.items())[-1]
    if on_link.p_value < 0.05 <= shape.p_value:
        said.append(
            f"Shapes seem to differ on the {scale} scale, but that is explained if fitness differs "
            "only in proportion. The models below, and their test, are on that scale."
        )
    error, plan = found.validation.total(), found.rows.plan
    names = plan.pooled, plan.level, plan.varying
    if all(np.isfinite(error.get(name, np.nan)) for name in names):
        steps = [error[b] / error[a] - 1 for a, b in pairwise(names)]
        first, second = (
            f"{'raises' if step > 0 else 'lowers'} {what} by {abs(step):.1%}"
            if abs(step) > 0.001
            else f"hardly changes {what}"
            for step, what in zip(steps, ("the error in predicting fitness", "it"), strict=True)
        )
        said.append(f"A level for each group {first}, and then a shape for each {second}.")
    for trait, e in list(zip(found.traits, found.variance_of_beta, strict=False))[:3]:
        sd, lower, upper = np.sqrt([e.value[0], e.lower[0], e.upper[0]])
        figures = f"{figure(sd, 2)} (95% interval {figure(lower, 2)} to {figure(upper, 2)})"
        said.append(
            f"Beyond sampling error, beta for {trait} varies among groups with an SD of {figures}."
            if lower > 0
            else f"Beta for {trait} does not detectably vary among groups: its SD is {figures}."
        )
    for trait, e in zip(found.traits, found.trends, strict=False):
        assert found.environment
        how = (
            ("rises" if e.value[0] > 0 else "falls")
            if e.p_value[0] < 0.05
            else "does not detectably change"
        )
        said.append(
            f"Beta for {trait} {how} with {found.environment.name} "
            f"({plus_minus(e.value[0], e.std_error[0])} SE for each unit, {p_is(e.p_value[0])})."
        )
    varies = [e.lower[0] > 0 for e in found.variance_of_beta] + [
        e.p_value[0] < 0.05 for e in found.trends
    ]
    if any(varies) and not shape.p_value < 0.05:
        said.append(
            "Beta can differ under one shape, since it also depends on a group's level and traits."
        )
    return said


def _tests(found: Findings) -> Grid:
    differences, several = found.differences, len(found.differences.shapes) > 1
    named = {"Level": differences.level, "Shape": differences.shape}
    named |= {
        f"Shape, on the {scale} scale": t for scale, t in differences.shapes.items() if several
    }
    rows = [
        Row(
            [name, figure(t.statistic), figure(t.df), probability(t.p_value)],
            "," not in name and t.p_value < 0.05,
        )
        for name, t in named.items()
    ]
    if joint := found.joint:
        name = f"Shape, by likelihood ratio in {joint.replicates:,} simulations"
        rows.append(Row([name, figure(joint.statistic), ABSENT, probability(joint.p_value)]))
    caption = (
        "Score tests." + " The shape's is the less significant of the two beneath it." * several
    )
    return Grid("Differences among groups", ["Test", "Statistic", "df", "p"], rows, caption)


def _models(found: Findings) -> Grid:
    rows = [
        Row(
            [
                str(name),
                f"{df:.0f}",
                f"{loglik:,.2f}",
                f"{delta:,.2f}",
                f"{weight:.3f}",
                figure(error, 5),
            ],
            not delta,
        )
        for name, (df, loglik, _, delta, weight, error) in zip(
            found.aic.index, found.aic.to_numpy(), strict=True
        )
    ]
    headers = [
        "Model",
        "Parameters",
        "Log-likelihood",
        "AIC above best",
        "Weight",
        "Prediction error",
    ]
    folds = found.validation.fold.max() + 1
    caption = f"Prediction error is the sum of squares in {folds}-fold cross-validation."
    return Grid("Models", headers, rows, caption)


def _gradients(found: Findings) -> list[Grid]:
    rows, k = [], len(found.traits)
    sizes = np.bincount(found.rows.group.codes)
    for g, (name, e) in enumerate(zip(found.rows.group.levels, found.shrunken, strict=False)):
        for j, trait in enumerate(found.traits):
            beta = Block("", [trait] * len(e.value), None, e).cells(1 + j)
            own = (
                plus_minus(found.own[g].value[j], found.own[g].std_error[j])
                if g in found.own
                else ABSENT
            )
            gamma = plus_minus(e.value[1 + k + j], e.std_error[1 + k + j]).removesuffix(" ± -")
            rows.append(Row([name, *beta[:1] * (k > 1), f"{sizes[g]:,}", *beta[1::2], gamma, own]))
    headers = [
        "Group",
        *["Trait"] * (k > 1),
        "Rows",
        "Beta",
        HEADERS[2],
        "Gamma",
        "Own least squares",
    ]
    caption = (
        "For one SD of the trait over all groups. Beta and gamma are from each group's fitted "
        "curve, and so are shrunk towards the others; the last column is from its rows alone."
    )
    return [Grid("Gradients", headers, rows, caption, 1 + (k > 1))] * bool(rows)


def _components(found: Findings) -> list[Grid]:
    plain = {}
    if len(found.traits) > 1 and len(found.components):
        names = ["", *found.traits]
        products = (
            f"{names[i]}:{names[j]}".rstrip(":") for i, j in found.rows.plan.shape.factors.T
        )
        plain = dict(zip(found.components["term"][1:], products, strict=False))
    rows = [
        Row(
            [
                *(own["model"], plain.get(own["term"], own["term"]), figure(own["variance"])),
                interval(own["lower"], own["upper"], own["std_error"]),
                f"{own['statistic']:.2f}",
                *(probability(own[key]) for key in ("p_value", "p_holm", "p_chi_square")),
            ]
        )
        for own in found.components.to_dict("records")
    ]
    headers = ["Model", "Term", "Variance", HEADERS[2], "Statistic", "p", "Holm's", "Chi-square"]
    caption = "Likelihood-ratio tests of each variance."
    if len(found.traits) == 1:
        caption += (
            " They are weak, since neighbouring splines stand in for each other, and the steps' "
            "respond to a difference in level alone."
        )
    return [Grid("Variances among groups", headers, rows, caption, 2, brief=False)] * bool(rows)


def _methods(found: Findings) -> str:
    study, rows, plan = found.study, found.rows, found.rows.plan
    said, request = study.data_sentences(len(rows.W)), study.request
    model = f"{IN_WORDS.get(rows.family)} with the {LINKS.get(rows.family)} link"
    if request.life:
        model = "an unconditional aster model (Geyer et al. 2007), with any sizes estimated once"
    curve = "a quadratic function of the standardised traits"
    if len(plan.x) == 1:
        steps = counted(len(plan.cuts) + 1, "step")
        curve = f"{counted(plan.df, 'B-spline')} of degree {plan.degree}, and by {steps}"
    said.append(
        f"We modelled {request.fitness[0]} as {model}, by {curve}, with independent random "
        f"coefficients for each {study.by} (Reynolds et al. 2016), by maximum likelihood under "
        "Laplace's approximation."
    )
    said += [f"The covariates were {listed(request.covariates)}."] * bool(request.covariates)
    said += [f"There were also random intercepts for {listed(request.random)}."] * bool(
        request.random
    )
    said.append(
        "Differences in level and in shape were tested by score tests, each referred to a scaled "
        "chi-square (Satterthwaite 1946)"
        + ", allowing for the further random effects" * bool(rows.random)
        + "."
    )
    if len(found.differences.shapes) > 1:
        said.append(
            "For shape we report the larger p-value of two nulls: that groups differ in level on "
            f"the {' scale, or on the '.join(found.differences.shapes)} scale."
        )
    if found.joint:
        said.append(
            f"Its likelihood-ratio test used {found.joint.replicates:,} parametric bootstrap "
            "replicates."
        )
    said.append(
        "Single variances were tested against an equal mixture of chi-squares (Self and Liang "
        f"1987). Prediction error is from {found.validation.fold.max() + 1}-fold cross-validation "
        f"(random seed {study.uncertainty.runner.seed}). Gradients are average derivatives "
        "(Morrissey and Sakrejda 2013), with intervals that allow for error in the variances."
    )
    if found.variance_of_beta:
        said.append(
            "The variance of beta is that among the groups' own least-squares gradients, less "
            "their jackknife variances (Paule and Mandel 1982)."
        )
    if found.trends and found.environment:
        said.append(
            f"Those gradients were regressed on {found.environment.name} by random-effects "
            "meta-regression (Knapp and Hartung 2003)."
        )
    if found.optimum:
        said.append(
            "The optimum is from a quadratic with an intercept for each group, a random slope and "
            "a common curvature (Chevin et al. 2015), by REML."
        )
    return " ".join(said)
