"""The three steps in words and tables."""

import numpy as np
import pandas as pd

from fitscape.display.account import Account, Grid, Row, beside, figure, interval
from fitscape.display.tidy import HEADERS
from fitscape.engine.estimates import Z95
from fitscape.engine.response import recursion as r
from fitscape.experiments.account import (
    on_data,
    on_errors,
    parameter_caption,
    parameter_headers,
    parameter_rows,
    projection_grids,
)
from fitscape.experiments.describing import on_founders, subtitle
from fitscape.experiments.meanings import meanings, stated
from fitscape.experiments.realised import headline
from fitscape.experiments.steps.findings import (
    ALL,
    CANALIZATION,
    CLEAR,
    ORDINARY,
    Findings,
)
from fitscape.tables.wording import listed


def account(found: Findings, projected: pd.DataFrame | None) -> Account:
    experiment, bonus = found.experiment, bool(found.scales["bonus"].any())
    how = "allowing for drift" if found.allows_drift else "ignoring drift"
    scale_caption = (
        f"As in Table 1 of Le Rouzic et al. (2011), {how}"
        + ", less the bonus from converting summaries" * bonus
    )
    tables = [
        _realised(found),
        _crossed("Scales", found.scales, "Scale", scale_caption),
        _crossed("Trends", found.trends, "Lines", f"As in their Table 2, within each row, {how}"),
        _ranking(found),
        _estimates(found, "Mechanisms (as in their Table 3)", canalized=False),
        _estimates(found, "Canalization (as in their Table 4)", canalized=True),
        *projection_grids(found.projected, projected),
    ]
    said = [*_on_heritability(found), _on_scale(found), _on_trends(found), *_on_mechanisms(found)]
    title = f"Response of {experiment.trait} to selection"
    return Account(title, subtitle(experiment), said, tables, _methods(found))


def _on_heritability(found: Findings) -> list[str]:
    said, table = [], found.realised
    if len(table):
        h2, error, low, high = table.loc[headline(table)].to_numpy()[:4]
        ends = f" (95% interval {interval(low, high, error)})" * bool(np.isfinite(error))
        said.append(f"Realised heritability is {beside(h2, error)}{ends}.")
        if on_founders(found.experiment):
            said.append(
                "The lines may not share their founders, which this assumes: see the notes."
            )
        elif high < 0:
            said.append(
                "The means moved against selection, which inheritance does not explain: check the "
                "labels of lines and breeders, and trust no ranking below."
            )
        elif low <= 0:
            said.append("No response to selection is detected, so the rankings below say little.")
        said += _on_asymmetry(found)
    if found.baseline.curvature.status.get(r.A1) != "ridge":
        said.append(
            f"With {found.baseline.model}, the founders' additive "
            f"variance is {stated(found.baseline, r.A1).removeprefix('VA1 = ')}."
        )
    return [" ".join(said)] * bool(said)


def _on_asymmetry(found: Findings) -> list[str]:
    lines, ways = np.array(found.experiment.lines), found.experiment.ways
    up, down = (found.realised.reindex(lines[ways == way]).dropna(how="all") for way in (1, -1))
    if not (found.allows_drift and len(up) and len(down)):
        return []
    a, b = up["estimate"].mean(), down["estimate"].mean()
    error = np.sqrt(sum((own["std_error"] ** 2).mean() / len(own) for own in (up, down)))
    said = (
        f"The response is asymmetric: {beside(a, error)} up and {beside(b, error)} down, which the "
        "scale or a trend in the environment can cause as well as the genes."
    )
    return [said] * bool(abs(a - b) > Z95 * error)


def _on_scale(found: Findings) -> str:
    leads, scale = found.leads, found.scale
    if found.asked_scale:
        return f"Scale: {scale}, as asked. The {leads.idxmin()} scale fits best."
    if scale == "original":
        return "Scale: no other is clearly better than the original, which is kept."
    said = f"Scale: {scale} fits best, by {leads['original']:,.1f} in AIC over the original."
    return said + f" Mechanisms are fitted on the {found.mechanism_scale} scale." * (
        found.mechanism_scale != scale
    )


def _on_trends(found: Findings) -> str:
    delta = found.trends["delta_aic"][ALL]
    if len(delta) == 1:
        return "Trends: there are too few generations to describe one."
    among = f"on the {found.scale} scale" + ", over all lines" * (len(found.experiment.lines) > 1)
    if delta["constant"] < 4:
        return f"Trends: {among}, the variances do not detectably change."
    trend = str(delta.index[delta < 2][0])
    change = [s for s in meanings(found.by_trend[ALL, trend]) if s.startswith("By the last")]
    gain = f"{delta['constant'] - delta[trend]:,.1f} better in AIC than no change"
    said = f"Trends: {among}, the variances change; the {trend} model is {gain}."
    return " ".join([said, *change])


def _on_mechanisms(found: Findings) -> list[str]:
    best, delta = found.best, found.mechanisms["delta_aic"].sort_values()
    said = (
        f"Mechanisms: {best} ranks first, with {found.mechanisms['weight'][best]:.0%} of the weight"
    )
    if best in ORDINARY:
        said += ". Nothing beyond drift and the Bulmer effect is called for."
    elif found.lead < CLEAR:
        said += (
            f", but its lead of {found.lead:.1f} in AIC over drift and the Bulmer effect often "
            "arises by chance among so many models."
        )
    else:
        said += f", and leads drift and the Bulmer effect by {found.lead:,.1f} in AIC."
    if rivals := [str(name) for name in delta.index[delta < 2] if name != best]:
        said += f" The data cannot tell {best} from {listed(rivals, most=4, last='or')}."
    fit, drift = found.by_mechanism[best], " and allowing for drift" * found.allows_drift
    if best not in ORDINARY and found.lead < CLEAR:
        return [said]
    return [f"{said} In {best}, on the {fit.model.scale} scale{drift}:", *meanings(fit)]


def _realised(found: Findings) -> Grid:
    rows = [
        Row([str(name), beside(h2, se), beside(se, se), interval(low, high, se), beside(ratio, se)])
        for name, (h2, se, low, high, _, ratio) in zip(
            found.realised.index, found.realised.to_numpy(), strict=True
        )
    ]
    caption = (
        "The slope of the mean on the summed selection differentials, and the ratio of their "
        "totals. Within generations, shifts that the lines share cancel. Pooled lines have "
        "one intercept, so where the response slows their slope can exceed every line's own."
    )
    return Grid("Realised heritability", ["Line", *HEADERS, "Ratio"], rows, caption)


def _crossed(title: str, table: pd.DataFrame, label: str, caption: str) -> Grid:
    names, trends = (list(dict.fromkeys(table.index.get_level_values(k))) for k in (0, 1))
    cells = {
        key: f"{ours:,.1f} ({paper:,.1f})"
        for key, ours, paper in zip(
            table.index, table["delta_aic"], table["paper_delta_aic"], strict=True
        )
    }
    rows = [Row([name, *(cells.get((name, trend), "-") for trend in trends)]) for name in names]
    heading = f"{title}: AIC above the best (and ignoring drift)"
    return Grid(heading, [label, *trends], rows, f"{caption}. In brackets, with no correction.")


def _ranking(found: Findings) -> Grid:
    table = found.mechanisms.sort_values("delta_aic", kind="stable")
    constant = found.mechanisms["aic"]["constant"]
    rows = [
        Row(
            [
                str(name),
                f"{own['delta_aic']:,.1f}",
                f"{own['weight']:.2f}",
                f"{own['df']:.0f}",
                f"{own['aic'] - constant:,.1f}",
            ],
            name == found.best,
        )
        for name, own in table.iterrows()
    ]
    headers = ["Model", "AIC above best", "Weight", "Parameters", "Ignoring drift"]
    caption = (
        "The last column is the AIC of Le Rouzic et al. (2011), from that of the constant model."
    )
    return Grid("Ranking of mechanisms", headers, rows, caption)


def _estimates(found: Findings, title: str, *, canalized: bool) -> Grid:
    rows = []
    for name, fit in found.by_mechanism.items():
        if (name in CANALIZATION) == canalized:
            own = parameter_rows(fit)
            free = np.inf if (free := fit.basis.values[r.DRIFT]) > 1e9 else free
            blanks = ["", "", *[beside(free, np.nan)] * fit.allows_drift]
            own += [["Ne", beside(Ne, np.nan), "fixed", *blanks] for Ne in fit.model.fixed.values()]
            rows += [Row([name, *row], name == found.best) for row in own]
    headers = ["Model", *parameter_headers(found.baseline)]
    return Grid(title, headers, rows, parameter_caption(found.baseline), 2, brief=False)


def _methods(found: Findings) -> str:
    said = [
        on_data(found.experiment),
        f"We compared {listed(found.leads.index)} scales by AIC (Akaike 1974), described trends in "
        f"the variances on the {found.scale} scale, and fitted {len(found.by_mechanism)} "
        f"mechanistic models on the {found.mechanism_scale} scale, "
        f"{'all' if found.bulmer else 'some'} with linkage disequilibrium as in Bulmer (1971).",
    ]
    if found.scales["bonus"].any():
        said.append(
            "Summaries were converted to transformed scales by their moments, and what that adds "
            "to the log-likelihood of a saturated model was subtracted."
        )
    source = "the drift model's estimate" if found.Ne is None else figure(found.Ne)
    said.append(f"For finite loci, mutation and canalization, Ne was fixed at {source}.")
    said.append(on_errors(found.baseline))
    if found.allows_drift:
        said.append(
            "Models were ranked by that likelihood"
            + ", with environmental shifts" * found.shifts
            + ", with Ne free" * (found.Ne is None)
            + ". The errors of realised heritability allow for accumulated drift (Hill 1972)."
        )
    return " ".join(said)
