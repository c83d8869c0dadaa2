"""What a reader must know before trusting a fitness surface."""

import numpy as np

from fitscape.display.account import figure
from fitscape.models.cautions import is_overdispersed
from fitscape.selection.population import rarer
from fitscape.selection.settings import Notes
from fitscape.selection.surface.choosing import wants_knots
from fitscape.selection.surface.part import Part
from fitscape.tables.wording import listed


def cautions(part: Part) -> Notes:
    solved, notes, W = part.solved, {}, part.population.W
    if wants_knots(solved, part.settings):
        notes["knots"] = "The curve uses nearly all its flexibility. Check it with more knots."
    if solved.is_cliff:
        notes["cliff"] = (
            "A curve can part the survivors from the dead almost perfectly (separation), so the "
            "data set no limit on its bends. Its smoothing was fixed; the truth may be steeper."
        )
    if part.guessed.any():
        coarse = listed(np.array(part.population.traits)[part.guessed], most=4)
        notes["coarse"] = (
            f"With so few values of {coarse}, the surface between them is a guess. So beta there "
            "is the least-squares slope of expected fitness, and gamma is left out."
        )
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
            lives = part.population.lives
            poisson = not lives or any("poisson" in s.family for s in lives.life.stages)
            remedy = (
                "Use the negative binomial for counts" if poisson else "A covariate may be missing"
            )
            notes["dispersion"] = (
                f"Fitness varies {figure(ratio, 2)} times as much as the model allows, so errors "
                f"are too small and a spline too rough. {remedy}."
            )
    telling = rarer(W) if part.observed.family == "binomial" else len(W)
    of_random = solved.effects.effective_df[len(solved.shape.smooths) :] if solved.effects else []
    count = solved.df - sum(own.sum() for own in of_random)
    if telling < 10 * (count - 1):
        what = "of the rarer outcome" if part.observed.family == "binomial" else "rows"
        notes["few"] = f"The surface is imprecise: {telling:,} {what} for {count:.0f} parameters."
    return notes
