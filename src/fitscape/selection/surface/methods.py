"""The methods paragraph for a fitness surface."""

from fitscape.models.mixed.response import IN_WORDS, LINKS
from fitscape.selection.describing import Study
from fitscape.selection.surface.optimum import Parts
from fitscape.selection.surface.part import Part
from fitscape.tables.wording import listed


def family_in_words(part: Part) -> str:
    return IN_WORDS.get(part.observed.family, "aster model")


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
        link = LINKS[first.observed.family]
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
    smooth = [part.solved for part in parts.values() if part.solved.shape.smooths]
    if shape == "pursuit" and not smooth:
        return (
            "Projection pursuit (Schluter and Nychka 1994) found no bend that passed a "
            "likelihood-ratio test, so on that scale the surface was linear."
        )
    said = (
        f"On that scale the surface was {curve}. Its roughness was penalised (Schluter 1988), with "
        "smoothing chosen by REML (Wood 2011)"
    )
    said += ", or fixed where the data were separated" * any(s.is_cliff for s in smooth) + "."
    tested = " A ridge was kept straight unless its bend passed a likelihood-ratio test."
    return said + tested * (shape == "pursuit" and first.settings.ridges == 1)
