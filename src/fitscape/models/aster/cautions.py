"""What a reader must know of an aster fit."""

import re

import numpy as np

from fitscape.display.account import figure
from fitscape.engine.lives.families import Count
from fitscape.models.aster.fit import LEAST_SIZE
from fitscape.models.aster.limits import limit_notes
from fitscape.models.aster.parameters import Parameters
from fitscape.models.cautions import aliasing_notes, is_overdispersed
from fitscape.tables.wording import counted, quoted, shown

NEAR_POLE = 0.01
_SAMPLED = re.compile("sampl|collected", re.IGNORECASE)


def cautions(parameters: Parameters) -> list[str]:
    fit = parameters.fit
    return [
        *limit_notes(parameters),
        *aliasing_notes(fit.pooled.design.basis, fit.structure.names),
        *_of_sizes(parameters),
        *_of_poles(parameters),
        *_of_dispersion(parameters),
        *_of_offsets(parameters),
        *_of_random_effects(parameters),
        *_of_subsamples(parameters),
    ]


def _of_sizes(parameters: Parameters) -> list[str]:
    fit, notes = parameters.fit, []
    for k, j in enumerate(fit.pooled.estimated):
        assert fit.profile
        family, name = fit.best.tree.families[j], shown(parameters.life.names[j])
        if isinstance(family, Count) and not family.has_pole:
            notes.append(
                f"{name} is no more variable than a Poisson count, so its size is infinite and it "
                "was fitted as one."
            )
        elif isinstance(family, Count) and fit.profile.on_edge[k]:
            notes.append(
                f"The size of {name} runs to zero, where the family becomes the logarithmic "
                f"series. It is held at {LEAST_SIZE:g}."
            )
        elif not fit.profile.covariance_root[k].any():
            notes.append(f"The data do not determine the spread of {name}. Give it a fixed value.")
    return notes


def _of_poles(parameters: Parameters) -> list[str]:
    fit, notes = parameters.fit, []
    for j, family in enumerate(fit.best.tree.families):
        if not (isinstance(family, Count) and family.has_pole):
            continue
        n = fit.structure.lives.before(j)
        xi = fit.pooled.spread_out(fit.best.means.xi[j])
        reached = fit.pooled.spread_out(fit.best.means.m[j]) > 0
        largest = (fit.y[j] / np.maximum(n, 1e-300)).max()
        if (near := reached & ~(xi < max(2 * largest, family.size))).any():
            worst = int(np.argmax(np.where(near, np.nan_to_num(xi, nan=np.inf), 0)))
            mean = f"a mean of {figure(xi[worst])}" if np.isfinite(xi[worst]) else "no mean"
            notes.append(
                f"In {counted(near.sum(), 'row')}, {shown(parameters.life.names[j])} is near the "
                f"negative binomial's pole, where its mean becomes infinite: row "
                f"{parameters.model.rows[worst]} has {mean}, and the largest count is "
                f"{figure(largest)}. Such rows can dominate mean fitness, and new ones may have no "
                "prediction. A curved term, such as I(x^2), usually cures that."
            )
    return notes


def _of_dispersion(parameters: Parameters) -> list[str]:
    lives, notes = parameters.fit.structure.lives, []
    for j, stage in enumerate(parameters.life.stages):
        residuals = parameters.pearson[j][np.isfinite(parameters.pearson[j])]
        if (
            stage.subsample
            or len(residuals) < 2
            or (stage.is_yes_or_no and lives.before(j).max() <= 1)
        ):
            continue
        # A negative binomial's own tail makes its mean square erratic.
        ratio = float(np.mean(residuals**2))
        if is_overdispersed(ratio / (2 if stage.is_estimated else 1), len(residuals) - 1):
            remedy = f"Try the family {'truncated_' * bool(stage.least)}negative_binomial"
            if stage.is_yes_or_no:
                remedy = "A covariate or a random effect may be missing"
            if stage.spread:
                remedy = f"Leave out its {stage.spread}, so that it is estimated"
            if stage.is_estimated:
                remedy = "Give it effects of its own, or try a conditional model"
            notes.append(
                f"{shown(stage.name)} varies {figure(ratio, 2)} times as much as the model allows "
                f"(overdispersion), so errors and p-values are too small. {remedy}."
            )
    return notes


def _of_offsets(parameters: Parameters) -> list[str]:
    structure, life = parameters.fit.structure, parameters.life
    if structure.offset is None:
        return []
    alone = [
        structure.conditional or (s.after is None and j not in life.parents)
        for j, s in enumerate(life.stages)
    ]
    multiplied = [
        stage.family == "poisson" and own for stage, own in zip(life.stages, alone, strict=True)
    ]
    if not (
        others := np.array(life.names)[structure.offset.any(axis=1) & ~np.array(multiplied)]
    ).size:
        return []
    return [
        f"The offset on {quoted(others)} is on the canonical scale, and does not make the mean "
        "proportional to it. For an area or a time, use it as the root of the life history."
    ]


def _of_random_effects(parameters: Parameters) -> list[str]:
    best, model = parameters.fit.best, parameters.model
    if not (best.random and parameters.variances):
        return []
    from fitscape.models.random.cautions import variance_cautions

    notes, groupings = variance_cautions(parameters.variances), model.structure.groupings
    for j, chance in best.random.past_pole(best).items():
        share = "less than 1 in 1,000" if chance < 0.001 else f"{chance:.1%}"
        notes.append(
            f"A large enough effect would put {shown(parameters.life.names[j])} past the negative "
            "binomial's pole, where it has no mean. So the effects are normal only up to the "
            f"pole, which {share} of new individuals would pass."
        )
        if chance > NEAR_POLE:
            notes[-1] += (
                " With so many, a variance describes the effects short of the pole, and one on the "
                "scale of fitness is too small."
            )
    for name, error in best.random.laplace_errors(best).items():
        if abs(error) > 1:
            notes.append(
                f"With so few individuals for each level of {shown(name)}, Laplace's approximation "
                f"misses the log-likelihood by about {abs(error):,.0f}. Its variance is rough, and "
                "so is any comparison with a model that lacks it."
            )
    if model.sire is not None:
        unrelated = "sires as unrelated, and " * (not groupings[model.sire].related)
        notes.append(
            f"The additive variance takes {unrelated}fitness as linear in the breeding value "
            "about its median."
        )
        if groupings[model.sire].related and model.sire in best.random.bridge.sparse:
            notes[-1] += (
                " With an effect for each individual, Laplace's approximation understates it by a "
                "tenth or more, and in a large pedigree its interval is too often low."
            )
        if any(grouping.tied_to is not None for grouping in groupings):
            notes[-1] += (
                " With shared_variance, maternal effects count as genetic: check that sires alone "
                "give a similar figure."
            )
    elif named := [g.term.name for g in groupings if g.term.name.lower() in ("sire", "father")]:
        notes.append(
            f"For the additive variance of a half-sib design, set sire to {shown(named[0])}."
        )
    return notes


def _of_subsamples(parameters: Parameters) -> list[str]:
    sampled = [stage for stage in parameters.life.stages if stage.subsample]
    notes = [f"Fitness is scaled up from {stage.name} to all {stage.after}." for stage in sampled]
    structure = parameters.fit.structure
    covered = any((part.loading * parameters.life.is_subsample).any() for part in structure.parts)
    if notes and structure.parts and not (structure.conditional or covered):
        notes.append(
            "In an unconditional model an effect on fitness also moves the share that is sampled. "
            "If you chose that share, give the subsample the same terms under its own key."
        )
    return notes + [
        f"If {shown(stage.name)} only counts those of {shown(stage.after)} that you sampled, mark "
        "it as a subsample. As it stands, the others are taken to have failed."
        for stage in parameters.life.stages
        if stage.is_yes_or_no
        and stage.after
        and not stage.subsample
        and _SAMPLED.search(stage.name)
    ]
