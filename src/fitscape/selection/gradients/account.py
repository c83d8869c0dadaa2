"""Gradients in words and tables."""

import numpy as np

from fitscape.display.account import Account, Grid, Row, figure, p_is, probability
from fitscape.display.tidy import MOST_ROWS, estimates_grid
from fitscape.engine.joint_tests import JointTest
from fitscape.selection.describing import clear, direction, sentence, with_error
from fitscape.selection.gradients.cautions import skewness
from fitscape.selection.gradients.methods import methods
from fitscape.selection.gradients.selection import Findings, Selection
from fitscape.tables.wording import counted, listed

_FEW_GROUPS = 4
_QUESTIONS = {
    "groups_differ": "Does beta differ among groups?",
    "nonlinear": "Is any term of gamma not zero?",
    "dropped_components": "Are dropped components selected?",
}


def account(findings: Findings) -> Account:
    study, overall = findings.study, findings.overall
    return Account(
        f"Selection on {study.subject}" + (f" in {findings.name}" if findings.name else ""),
        study.subtitle(overall.target.n, len(findings.groups) and len(overall.target.sizes)),
        _findings(findings),
        _tables(findings),
        methods(findings),
        [*_path_table(findings), _samples_table(findings), _traits_table(findings)],
    )


def _findings(findings: Findings) -> list[str]:
    study, overall, traits = findings.study, findings.overall, findings.study.request.traits
    said = []
    if (test := findings.groups_differ) and np.isfinite(test.p_value):
        verdict = "differed" if test.p_value < 0.05 else "did not differ detectably"
        said.append(f"Directional selection {verdict} by {study.by} ({p_is(test.p_value)}).")
    if len(findings.groups) <= _FEW_GROUPS:
        said += [
            f"Where {study.by} is {name}, {direction(part.estimates['beta'], traits)}."
            for name, part in findings.groups.items()
        ]
    together = "over all groups, " * bool(findings.groups)
    said.append(sentence(together + direction(overall.estimates["beta"], traits)))
    if curvature := _curvature(overall):
        said.append(sentence(together + curvature))
    components = overall.components
    if components and components.shrinkage.kind == "drop":
        k = components.axes.shape[1]
        said.append(
            f"The {counted(k, 'component')} kept {'holds' if k == 1 else 'hold'} "
            f"{components.path.variance_kept[k - 1]:.0%} of the variance of the traits. "
            f"Cross-validation favours {components.path.amounts[components.path.best]:.0f}."
        )
    return said


def _curvature(selection: Selection) -> str | None:
    test = selection.tests.get("nonlinear")
    if test is None or not np.isfinite(test.p_value):
        return None
    if test.p_value >= 0.05:
        return f"no nonlinear selection was detected (all terms together, {p_is(test.p_value)})"
    found = f"selection was nonlinear (all terms together, {p_is(test.p_value)})"
    gamma = selection.estimates.get("gamma")
    shapes = [
        f"{_shape(selection, i)} ({with_error('gamma', gamma, i, place == 0)})"
        for place, i in enumerate(clear(gamma) if gamma else [])
        if gamma
    ]
    return f"{found}: {listed(shapes, most=3)}" if shapes else found


def _shape(selection: Selection, term: int) -> str:
    """Curvature is called stabilising or disruptive only if the turn lies among the data."""
    i, j = selection.pairs.i[term], selection.pairs.j[term]
    traits, gamma = selection.target.population.traits, selection.estimates["gamma"].value[term]
    if i != j:
        sign = "positive" if gamma > 0 else "negative"
        return f"{sign} correlational on {traits[i]} and {traits[j]}"
    assert selection.quadratic
    slopes = selection.quadratic.coefficients
    if selection.components:
        axes = selection.components.axes
        slope = axes[i] @ slopes[[f"PC{m + 1}" for m in range(axes.shape[1])]].to_numpy()
    else:
        slope = slopes.to_numpy()[-len(selection.pairs) - len(traits) + i]
    low, high = np.quantile(selection.target.z[:, i], [0.05, 0.95])
    if low < -slope / gamma < high:
        return f"{'disruptive' if gamma > 0 else 'stabilising'} on {traits[i]}"
    bend, turn = ("upwards", "dip") if gamma > 0 else ("downwards", "peak")
    return f"curving {bend} along {traits[i]}, with no {turn} in the bulk of the data"


def _tables(findings: Findings) -> list[Grid]:
    study, unit = findings.study, findings.study.unit
    stress = " Bold marks p < 0.05."
    per_trait = [
        (
            "beta",
            f"Directional gradients (beta, per {unit})",
            "Trait",
            "Direct selection: the change in relative fitness with each trait, the others held "
            "constant." + stress,
        ),
        (
            "gamma",
            f"Quadratic gradients (gamma, per {unit} squared)",
            "Traits",
            "Curvature (a:a) and correlational selection (a:b). The a:a terms are already "
            "doubled, as are their errors.",
        ),
        (
            "differential",
            f"Selection differentials (S, in {unit}s)",
            "Trait",
            "Direct and indirect selection together: the covariance of each trait with relative "
            "fitness.",
        ),
        ("coefficient", "Covariates", "Term", "Effects on relative fitness in the linear model."),
    ]
    grids = []
    for quantity, title, term, caption in per_trait:
        if blocks := findings.blocks(quantity):
            size = sum(len(block.terms) for block in blocks)
            brief = quantity == "beta" or (quantity != "coefficient" and size <= 30)
            grids.append(
                estimates_grid(
                    title, blocks, term=term, group=study.by, caption=caption, brief=brief
                )
            )
    return grids + _tests_table(findings)


def _tests_table(findings: Findings) -> list[Grid]:
    tests, grouped = findings.tests(), bool(findings.groups)
    if not tests:
        return []
    rows = [
        Row(
            [
                _QUESTIONS[term],
                *["all" if term == "groups_differ" else group or "common"] * grouped,
                figure(test.statistic),
                _degrees(test),
                probability(test.p_value),
            ],
            stressed=test.p_value < 0.05,
        )
        for term, group, test in tests
    ]
    robust = findings.study.uncertainty.robust
    headers = [
        "Question",
        *[findings.study.by] * grouped,
        "Chi-square" if robust else "F",
        "df",
        "p",
    ]
    caption = "They allow for unequal variance in fitness, so df is not a whole number." * robust
    return [Grid("Joint tests", headers, rows, caption, 1 + grouped, brief=len(rows) <= 12)]


def _degrees(test: JointTest) -> str:
    return figure(test.df) if test.residual_df is None else f"{test.df:.0f}, {test.residual_df:,}"


def _path_table(findings: Findings) -> list[Grid]:
    components = findings.overall.components
    if components is None:
        return []
    path, ridge = components.path, components.shrinkage.kind == "ridge"
    leading = bool(components.axes.shape[1])
    rows = []
    for i, amount in enumerate(path.amounts):
        cells = [figure(amount) if ridge else f"{amount:.0f}"]
        if leading:
            cells += [figure(components.eigenvalues[i]), f"{path.variance_kept[i]:.1%}"]
            cells.append(probability(path.dropped_p_value[i]))
        marks = ["used"] * bool(amount == components.shrinkage.amount) + ["best"] * (i == path.best)
        rows.append(Row([*cells, figure(path.error[i]), ", ".join(marks)], stressed=bool(marks)))
    headers = ["Ridge" if ridge else "Components"]
    headers += ["Eigenvalue", "Variance kept", "p (dropped)"] * leading
    caption = "The error is the mean squared error of relative fitness in rows left out of the fit."
    caption += " A small p says that later components are under selection too." * leading
    title = "Choosing the " + ("ridge" if ridge else "number of components")
    title += " for the common gradient" * bool(findings.groups)
    return [Grid(title, [*headers, "Error", ""], rows, caption, labels=0)]


def _samples_table(findings: Findings) -> Grid:
    grouped, rows = bool(findings.groups), []
    for name, part in findings.parts():
        cells = [f"{part.target.n:,}", figure(part.target.W.mean())]
        cells.append(figure(part.estimates["opportunity"].value[0]))
        cells += [f"{m.r_squared:.3f}" if m else "-" for m in (part.linear, part.quadratic)]
        rows.append(Row([name or "all"] * grouped + cells))
    headers = ["n", "Mean fitness", "Opportunity", "R² linear", "R² quadratic"]
    caption = "The opportunity for selection is the variance of relative fitness"
    caption += ", within groups." if grouped else "."
    return Grid("Fitness", [findings.study.by] * grouped + headers, rows, caption, int(grouped))


def _traits_table(findings: Findings) -> Grid:
    grouped, traits, rows = bool(findings.groups), findings.study.request.traits, []
    parts = findings.parts()
    shown = max(MOST_ROWS // len(parts), 1)
    has_vif = findings.overall.vif is not None
    for name, part in parts:
        x, sds = part.target.x[:, :shown], part.trait_sds()
        skews = skewness(part.target.centred(part.target.z[:, :shown]))
        for j, mean in enumerate(x.mean(axis=0)):
            cells = [traits[j], figure(mean, 4), figure(sds[j]), f"{skews[j]:.2f}"]
            cells += [] if part.vif is None else [f"{part.vif[j]:,.1f}"]
            rows.append(Row([name or "all"] * grouped + cells))
    headers = [findings.study.by] * grouped + ["Trait", "Mean", "SD", "Skew"] + ["VIF"] * has_vif
    caption = "With these and mean fitness, the estimates can be put on another scale."
    caption += " VIF is the variance inflation factor." * has_vif
    if grouped and findings.study.scaling.traits_within:
        caption += " The SD for all is pooled within groups."
    if shown < len(traits):
        caption += f" Only the first {shown:,} traits are shown; the tidy table has all."
    return Grid("Traits", headers, rows, caption, 1 + grouped, brief=len(rows) <= 12)
