"""A fitness surface in words and tables."""

from collections.abc import Mapping

import numpy as np

from fitscape.display.account import ABSENT, Grid, Row, figure, plus_minus, probability
from fitscape.display.tidy import Block, untested_grid
from fitscape.engine.estimates import Estimates
from fitscape.models.cautions import is_overdispersed
from fitscape.models.mixed.response import IN_WORDS
from fitscape.selection.describing import Study, direction, sentence
from fitscape.selection.gradients.cautions import skewness
from fitscape.selection.settings import Notes
from fitscape.selection.surface import optimum
from fitscape.selection.surface.choosing import is_saturated
from fitscape.selection.surface.gradients import Found
from fitscape.selection.surface.optimum import Parts
from fitscape.selection.surface.part import Part
from fitscape.tables.wording import listed

_MOST_SAID = 6
_LINKS = {"binomial": "logit", "gaussian": "identity"}

AllFound = Mapping[str | None, Found]


def family_in_words(part: Part) -> str:
    return IN_WORDS.get(part.observed.family, "aster model")


def cautions(part: Part) -> Notes:
    solved, notes, W = part.solved, {}, part.population.W
    if is_saturated(solved):
        notes["knots"] = "The curve uses nearly all its flexibility. Check it with more knots."
    if not solved.uncertain.all():
        notes["certain"] = (
            f"The covariates make the outcome certain in {int((solved.uncertain == 0).sum()):,} "
            "rows, as in a block where all died. The surface rests on the others, and is drawn "
            "for them."
        )
    if part.settings.shape == "pursuit" and not solved.shape.smooths:
        notes["straight"] = (
            "No bend stood out from what a search finds in noise, so the ridge is straight."
        )
    if part.observed.family == "gaussian" and W.min() >= 0 and (solved.fitted < 0).mean() > 0.02:
        notes["negative"] = (
            "The Gaussian surface falls below zero for some individuals. A life history, with "
            "survival and then the amount, cannot."
        )
    if part.observed.family == "aster" or (
        part.observed.family == "poisson" and part.observed.random
    ):
        ratio = float(solved.residuals @ solved.residuals) / (df := max(len(W) - solved.df, 1))
        if is_overdispersed(ratio, int(df)):
            notes["dispersion"] = (
                f"Fitness varies {figure(ratio, 2)} times as much as the model allows, so errors "
                "are too small and a spline too rough. Use the negative binomial for counts."
            )
    rarer = min(W.sum(), len(W) - W.sum()) if part.observed.family == "binomial" else len(W)
    if rarer < 10 * (solved.df - 1):
        what = "of the rarer outcome" if part.observed.family == "binomial" else "rows"
        notes["few"] = (
            f"The surface is imprecise: {rarer:,.0f} {what} for {solved.df:.0f} parameters."
        )
    return notes


def findings(parts: Parts, found: AllFound) -> list[str]:
    said = []
    for name, part in list(parts.items())[:_MOST_SAID]:
        clauses = [direction(found[name].estimates["beta"], part.population.traits)]
        clauses += [optimum.verdict(part)] * (part.settings.shape != "linear")
        clauses.append(_best_shape(part))
        own = [sentence(f"in {name}, " * bool(name and not k) + c) for k, c in enumerate(clauses)]
        own += _why_they_differ(part, found[name])
        said += [" ".join(own)] if name else own
    return said


def _best_shape(part: Part) -> str:
    """The simplest within 2 of the lowest AIC."""
    aic = {shape: solved.aic for shape, solved in part.shapes.items()}
    best = next(shape for shape, value in aic.items() if value < min(aic.values()) + 2)
    if best == "flat":
        return "by AIC, a flat surface does as well as any"
    behind = aic[part.settings.shape] - min(aic.values())
    clause = f"the simplest shape that AIC supports is {best}"
    return clause + f"; this {part.settings.shape} one is {behind:.0f} behind" * bool(behind >= 2)


def _why_they_differ(part: Part, found: Found) -> list[str]:
    ours, theirs = found.estimates["beta"], part.least_squares.estimates["beta"]
    gap = np.abs(ours.value - theirs.value)
    differ = gap > np.maximum(
        np.minimum(ours.std_error, theirs.std_error), 0.05 * np.abs(theirs.value)
    )
    if not differ.any():
        return []
    traits, z = np.array(part.population.traits), part.population.z
    skew, tails, n = skewness(z), (z**4).mean(axis=0) - 3, len(z)
    odd = dict.fromkeys(traits[tails > max(1, 2 * np.sqrt(24 / n))], "has heavy tails")
    skewed = np.abs(skew) > max(0.3, 2 * np.sqrt(6 / n))
    odd |= {t: f"has a skew of {s:.1f}" for t, s in zip(traits[skewed], skew[skewed], strict=True)}
    why = "The traits look normal, so this shape may miss part of how fitness changes"
    if odd:
        shapes = listed((f"{trait} {how}" for trait, how in odd.items()), most=3)
        why = (
            f"The two agree only for normal traits, and {shapes}. Least squares gives the change "
            "in the mean trait within the generation; the surface, the change in mean fitness as "
            "all individuals shift, which predicts evolution if breeding values are normal"
        )
    elif part.observed.random:
        why = "The surface allows for the random effects, and least squares does not"
    return [f"Least squares gives another beta for {listed(traits[differ], most=4)}. {why}."]


def tables(parts: Parts, found: AllFound, *, brief: bool) -> list[Grid]:
    grids = [_beside(parts, found, "beta", "Directional gradients (beta)", True)]
    grids.append(_beside(parts, found, "gamma", "Quadratic gradients (gamma)", brief))
    grids += optimum.grid(parts)
    for name, part in parts.items():
        for block, title in (
            (ridge_block(part, name), "Directions of the ridges"),
            (variance_block(part, name), "Variances"),
        ):
            if block:
                caption = (
                    "On traits in SDs."
                    if block.quantity == "direction"
                    else "On the scale of the link."
                )
                grids.append(
                    untested_grid(title + f" in {name}" * bool(name), block, caption=caption)
                )
    return [*grids, _shapes(parts)]


def _beside(parts: Parts, found: AllFound, quantity: str, title: str, brief: bool) -> Grid:
    rows, grouped = [], None not in parts
    for name, part in parts.items():
        block = found[name].blocks(part.population.traits, name)[quantity]
        plain = part.least_squares.estimates.get(quantity)
        terms = part.least_squares.terms(quantity) if plain else []
        for i, (term, p) in enumerate(zip(block.terms, block.estimates.p_value, strict=True)):
            other = ABSENT
            if plain and term in terms:
                other = plus_minus(
                    plain.value[terms.index(term)], plain.std_error[terms.index(term)]
                )
            rows.append(
                Row([*[str(name)] * grouped, *block.cells(i), probability(p), other], p < 0.05)
            )
    headers = [*["Group"] * grouped, "Trait", "Surface", "SE", "95% interval", "p", "Least squares"]
    caption = "Average derivatives of relative fitness, for traits in SDs. Bold marks p < 0.05."
    return Grid(title, headers, rows, caption, 1 + grouped, brief)


def _shapes(parts: Parts) -> Grid:
    rows, grouped = [], None not in parts
    for name, part in parts.items():
        best = min(solved.aic for solved in part.shapes.values())
        for shape, s in part.shapes.items():
            cells = [f"{s.df:.1f}", f"{s.loglik:,.2f}", f"{s.aic:,.2f}", f"{s.aic - best:.2f}"]
            rows.append(Row([*[str(name)] * grouped, shape, *cells], s.aic == best))
    headers = [*["Group"] * grouped, "Shape", "Parameters", "Log-likelihood", "AIC", "Above best"]
    caption = "A spline or a random effect counts by its effective degrees of freedom."
    return Grid("Shapes", headers, rows, caption, 1 + grouped)


def ridge_block(part: Part, name: str | None) -> Block | None:
    shape, traits = part.solved.shape, part.population.traits
    terms = [
        f"{t}{f' (ridge {m + 1})' * (shape.ridges > 1)}"
        for m in range(shape.ridges)
        for t in traits
    ]
    values = Estimates.bare(shape.lines[: shape.ridges].ravel())
    return Block("direction", terms, name, values) if terms else None


def variance_block(part: Part, name: str | None) -> Block | None:
    if not (part.observed.random and (effects := part.solved.effects)):
        return None
    from fitscape.models.random.variances import Own, Variances

    own = Own(["own"] * len(effects.point.own), df=len(part.population.W))
    variances, first = Variances(effects, own), len(part.solved.shape.smooths)
    rows = [
        k
        for k, entry in enumerate(variances.entries)
        if entry.term is not None and entry.term >= first
    ]
    return Block("variance", list(part.observed.random), name, variances.estimates.part(rows))


def coefficient_names(part: Part) -> list[str]:
    population, shape = part.population, part.solved.shape
    stages = population.lives.life.names if population.lives else [""]
    names = [f"{stage}: (Intercept)".lstrip(": ") for stage in stages] + list(
        population.covariate_names
    )
    lines = ["", *population.traits]
    if shape.ridges:
        lines = ["", *(f"ridge {m + 1}" for m in range(shape.ridges))]
    for k, factors in enumerate(shape.factors.T):
        plain = factors.max() < len(lines)
        names.append(
            ":".join(filter(None, (lines[f] for f in factors))) if plain else f"spline[{k + 1}]"
        )
    return names


def methods(study: Study, parts: Parts) -> str:
    first, request = next(iter(parts.values())), study.request
    said = study.data_sentences(sum(len(part.population.W) for part in parts.values()))
    if lives := first.population.lives:
        stages = listed((f"{s.name} ({s.described})" for s in lives.life.stages), most=40)
        said.append(
            f"We modelled lifetime fitness ({request.fitness[0]}) by an unconditional aster model "
            f"with the stages {stages}, and the traits on the stages of fitness (Geyer et al. "
            "2007; Shaw et al. 2008)."
        )
    else:
        link = _LINKS.get(first.observed.family, "log")
        said.append(
            f"We modelled {request.fitness[0]} as {family_in_words(first)}, with the {link} link."
        )
    said.append(_shape_sentence(parts))
    if request.by:
        said.append(f"Each level of {study.by} was standardised and fitted on its own.")
    if request.covariates:
        said.append(
            f"The covariates were {listed(request.covariates)}{', on all stages' * bool(lives)}."
        )
    if request.random:
        said.append(f"There were random intercepts for {listed(request.random)}.")
    if first.solved.is_robust:
        said.append("Errors allow for any variance in fitness (HC3; MacKinnon and White 1985).")
    return " ".join(said)


def _shape_sentence(parts: Parts) -> str:
    first = next(iter(parts.values()))
    shape, k = first.settings.shape, len(first.population.traits)
    if shape in ("linear", "quadratic"):
        return f"On that scale the surface was {shape} in the standardised traits."
    counts = sorted({len(own) for part in parts.values() for own in part.solved.shape.knots})
    knots = f"{listed(counts, last='or')} knots at quantiles"
    form = {
        1: f"a natural cubic spline with {knots}",
        2: f"a tensor product of natural cubic splines with {knots}",
    }
    curve = form.get(k, f"a sum of natural cubic splines, one for each trait, with {knots}")
    if shape == "pursuit":
        ridges = (
            "one direction" if first.settings.ridges == 1 else f"{first.settings.ridges} directions"
        )
        curve = (
            f"a natural cubic spline along {ridges} in the traits, found by projection pursuit "
            "(Schluter and Nychka 1994)"
        )
    return (
        f"On that scale the surface was {curve}. Its roughness was penalised (Schluter 1988), with "
        "smoothing chosen by REML (Wood 2011)."
    )
