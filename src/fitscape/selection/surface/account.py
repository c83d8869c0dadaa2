"""A fitness surface in words and tables."""

from collections.abc import Mapping

import numpy as np

from fitscape._arrays import Mask
from fitscape.display.account import ABSENT, Grid, Row, plus_minus, probability
from fitscape.display.tidy import Block, untested_grid
from fitscape.engine.estimates import Estimates
from fitscape.selection.describing import clear, direction, sentence, with_error
from fitscape.selection.gradients.cautions import skewness
from fitscape.selection.regression import Pairs
from fitscape.selection.surface import optimum
from fitscape.selection.surface.gradients import Found
from fitscape.selection.surface.optimum import Parts
from fitscape.selection.surface.part import Part
from fitscape.tables.wording import listed

_MOST_SAID = 6

AllFound = Mapping[str | None, Found]


def findings(parts: Parts, found: AllFound) -> list[str]:
    if len(parts) > _MOST_SAID:
        return _tally(parts, found)
    said = []
    for name, part in parts.items():
        clauses = [_direction(part, found[name]), *_curvature(part, found[name])]
        clauses += [optimum.verdict(part)] * (part.settings.shape != "linear")
        clauses.append(_best_shape(part))
        own = [sentence(f"in {name}, " * bool(name and not k) + c) for k, c in enumerate(clauses)]
        own += _why_they_differ(part, found[name])
        said += [" ".join(own)] if name else own
    return said


def _tally(parts: Parts, found: AllFound) -> list[str]:
    """For groups too many to describe one by one."""
    first, betas = next(iter(parts.values())), [found[name].estimates["beta"] for name in parts]
    signs = np.array([np.sign(beta.value) * (beta.p_value < 0.05) for beta in betas])
    said = [
        f"Of the {len(parts):,} groups, selection detectably favoured higher {trait} in "
        f"{(own > 0).sum():,} and lower in {(own < 0).sum():,}."
        for trait, own in zip(first.population.traits[:_MOST_SAID], signs.T, strict=False)
    ]
    if first.settings.shape != "linear":
        peaked = [
            name
            for name, part in parts.items()
            if any(turning.kind == "peak" and turning.is_clear for turning in part.turnings)
        ]
        said.append(f"Fitness has a clear peak in {listed(peaked) or 'none of them'}.")
    return [*said, "To test whether the groups differ, use heterogeneity."]


def _direction(part: Part, found: Found) -> str:
    ours, theirs = found.estimates["beta"], part.least_squares.estimates["beta"]
    traits = part.population.traits
    if clear(theirs) and not clear(ours) and not part.observed.random:
        return f"the surface leaves beta unclear; by least squares, {direction(theirs, traits)}"
    return direction(ours, traits)


def _curvature(part: Part, found: Found) -> list[str]:
    """A straight surface has only its link's curvature, which is no finding."""
    traits, gamma = part.population.traits, found.estimates["gamma"]
    if part.settings.shape != "quadratic" and not part.solved.shape.smooths:
        return []
    pairs, said, start = Pairs.of(len(traits)), [], "on average there was"
    plain = part.least_squares.estimates.get("gamma")
    if part.solved.is_cliff and plain and not clear(gamma):
        gamma, start = plain, "by least squares there was"
    for place, term in enumerate(clear(gamma)):
        a, b, up = traits[pairs.i[term]], traits[pairs.j[term]], gamma.value[term] > 0
        what = f"{'positive' if up else 'negative'} correlational selection on {a} and {b}"
        if a == b:
            what = f"{'an upward' if up else 'a downward'} curve along {a}"
        said.append(f"{what} ({with_error('gamma', gamma, term, not place)})")
    return [f"{start} {listed(said, most=3)}"] if said else []


def _best_shape(part: Part) -> str:
    """The simplest within 2 of the lowest AIC."""
    aic = {shape: solved.score.aic for shape, solved in part.shapes.items()}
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
    vague = ours.std_error > 2 * theirs.std_error
    traits = np.array(part.population.traits)
    if vague.any() and not part.observed.random:
        return [
            f"Least squares is over twice as precise for {listed(traits[vague], most=4)}, since "
            "the surface's slope rests on few individuals."
        ]
    if not differ.any():
        return []
    why = []
    if odd := _oddities(part, differ):
        why.append(
            f"The two agree only for normal traits, and {listed(odd, most=3)}. Least squares gives "
            "the change in the mean trait within the generation; the surface, the change in mean "
            "fitness as all individuals shift, which predicts evolution if breeding values are "
            "normal."
        )
    if part.observed.random:
        why.append("The surface allows for the random effects, and least squares does not.")
    otherwise = (
        "No skew or heavy tail stands out to explain that, so the cause is chance or a shape that "
        "misses part of how fitness changes."
    )
    start = f"Least squares gives another beta for {listed(traits[differ], most=4)}."
    return [" ".join([start, *(why or [otherwise])])]


def _oddities(part: Part, differ: Mask) -> list[str]:
    """How these traits, and those correlated with them, depart from the normal."""
    z, found = part.population.z, []
    skew, tails, n = skewness(z), (z**4).mean(axis=0) - 3, len(z)
    related = (np.abs(z[:, differ].T @ z / n) > 0.3).any(axis=0)
    for j in sorted(np.flatnonzero(related), key=lambda j: not differ[j]):
        trait = part.population.traits[j]
        if part.coarse[j]:
            found.append(f"{trait} has only {len(np.unique(z[:, j]))} values")
        elif abs(skew[j]) > max(0.3, 2 * np.sqrt(6 / n)):
            found.append(f"{trait} has a skew of {skew[j]:.1f}")
        elif abs(tails[j]) > max(0.8, 2 * np.sqrt(24 / n)):
            found.append(f"{trait} has {'heavy' if tails[j] > 0 else 'short'} tails")
    return found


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
        scores = {shape: solved.score for shape, solved in part.shapes.items()}
        best = min(score.aic for score in scores.values())
        for shape, s in scores.items():
            cells = [f"{s.df:.1f}", f"{s.loglik:,.2f}", f"{s.aic:,.2f}", f"{s.aic - best:.2f}"]
            rows.append(Row([*[str(name)] * grouped, shape, *cells], s.aic == best))
    headers = [*["Group"] * grouped, "Shape", "Parameters", "Log-likelihood", "AIC", "Above best"]
    caption = "A spline counts by its effective degrees of freedom."
    if (observed := next(iter(parts.values())).observed).random:
        marginal = observed.is_scored_marginally
        caption += " Random effects are integrated out." if marginal else " So do random effects."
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
