"""An aster fit in words and tables."""

import numpy as np

from fitscape.display.account import ABSENT, Account, Grid, Row, figure, interval, plus_minus
from fitscape.display.tidy import HEADERS, Block, untested_grid
from fitscape.models.aster.effects import label_of
from fitscape.models.aster.parameters import Parameters
from fitscape.models.describing import clear_effects, coefficient_grid, fit_grid
from fitscape.models.fitted import Words
from fitscape.tables.wording import counted, listed

_WHOLE = {
    "mean_fitness": "Mean fitness",
    "additive_variance": "Additive variance",
    "response": "Gain in mean fitness a generation",
    "growth_rate": "Growth rate",
}


def kind(parameters: Parameters) -> str:
    return "conditional" if parameters.fit.structure.conditional else "unconditional"


def how_fitted(parameters: Parameters) -> str:
    return "maximum likelihood" + " (Laplace)" * bool(parameters.fit.best.random)


def effects_in_words(parameters: Parameters) -> str:
    entries = parameters.model.entries
    names = np.array(parameters.life.names)
    keys = ["+".join(names[e.stages]) if ".." in e.label else e.label for e in entries]
    said = (f"{key} ~ {entry.text}" for key, entry in zip(keys, entries, strict=True))
    return "; ".join(said) or "intercepts only"


def words(parameters: Parameters) -> Words:
    counts = [stage for stage in parameters.life.stages if not stage.is_yes_or_no]
    details = "; ".join([kind(parameters), *dict.fromkeys(stage.described for stage in counts)])
    model = f"{effects_in_words(parameters)} ({details})"
    return Words(parameters.life.fitness, model, how_fitted(parameters), methods(parameters))


def account(parameters: Parameters) -> Account:
    fit, model, blocks = parameters.fit, parameters.model, parameters.blocks
    groupings = model.structure.groupings
    levels = dict.fromkeys(f"{len(g.labels.levels):,} levels of {g.term.name}" for g in groupings)
    parts = [effects_in_words(parameters), f"{kind(parameters)}, by {how_fitted(parameters)}"]
    parts += [listed([counted(len(model.rows), "row"), *levels])]
    parts += model.origin.said()

    caption = "On the canonical scale" + (
        " of each stage, given the one before."
        if model.structure.conditional
        else ", where an effect on a stage acts on all those before it too. Its sign says whether "
        "the sum of those stages rises or falls; for its size, see the predictions."
    )
    tables = [
        _lifetime(parameters),
        coefficient_grid("Coefficients", blocks["coefficient"], parameters.df, caption),
    ]
    for quantity, title, caption in (
        ("variance", "Variances", "On the canonical scale."),
        ("correlation", "Correlations", "Between the effects of one level."),
        ("size", "Negative binomial size", "Intervals are from the profile likelihood."),
        ("sd", "Normal SD", "Of one draw. Intervals are from the profile likelihood."),
    ):
        if quantity in blocks:
            term = "Stage" if quantity in ("size", "sd") else "Term"
            tables.append(untested_grid(title, blocks[quantity], term, caption))
    return Account(
        f"Aster model of {parameters.life.fitness}",
        "; ".join(parts),
        _findings(parameters),
        tables,
        methods(parameters),
        [_stages(parameters), fit_grid(fit.loglik, fit.df)],
    )


def _lifetime(parameters: Parameters) -> Grid:
    blocks, lives = parameters.blocks, parameters.fit.structure.lives
    W = lives.total()
    labels = _WHOLE | (
        {"mean_fitness": "Fitness at a median level"} if parameters.variances else {}
    )
    observed = {"mean_fitness": figure(np.average(W, weights=lives.root))}
    rows = [
        Row([label, *blocks[quantity].cells(0)[1:], observed.get(quantity, "")])
        for quantity, label in labels.items()
        if quantity in blocks
    ]
    for name, estimates in parameters.by_level.items():
        factor = parameters.profiles.factors[name]
        block = Block("", [f"Fitness, {name} {level}" for level in factor.levels], None, estimates)
        for i in range(len(block.terms)):
            own = factor.codes == i
            rows.append(Row([*block.cells(i), figure(np.average(W[own], weights=lives.root[own]))]))
    title = "Lifetime fitness"
    if parameters.by_level and parameters.profiles.numbers:
        title += f"; for each level, at the mean {listed(parameters.profiles.numbers, most=3)}"
    caption = "For each individual that starts. Observed means are not adjusted."
    caption += " Random effects are at zero." * bool(parameters.variances)
    return Grid(title, ["", *HEADERS, "Observed"], rows, caption)


def _stages(parameters: Parameters) -> Grid:
    lives, rows = parameters.fit.structure.lives, []
    for j, stage in enumerate(parameters.life.stages):
        entered, residuals = lives.before(j).sum(), parameters.pearson[j]
        residuals = residuals[np.isfinite(residuals)]
        # For single trials the mean square measures nothing.
        telling = len(residuals) and not (stage.is_yes_or_no and lives.before(j).max() <= 1)
        cells = [stage.name, stage.after or ABSENT, stage.described, f"{entered:,.0f}"]
        cells += [figure(lives.y[j].sum() / entered) if entered else ABSENT]
        rows.append(Row([*cells, figure(np.mean(residuals**2)) if telling else ABSENT]))
    headers = ["Stage", "After", "Family", "Entered", "Mean", "Dispersion"]
    caption = "Dispersion is the mean squared Pearson residual: near 1 if the family fits."
    return Grid("Stages", headers, rows, caption, labels=3)


def _findings(parameters: Parameters) -> list[str]:
    blocks, mean = parameters.blocks, parameters.mean_fitness
    said = []
    if np.isfinite(mean.value[0]):
        value, lives = plus_minus(mean.value[0], mean.std_error[0]), parameters.fit.structure.lives
        said.append(f"Mean lifetime fitness is {value} SE.")
        if parameters.variances:
            said[-1] = (
                f"Lifetime fitness is {value} SE at a median level of the random effects; the "
                f"observed mean is {figure(np.average(lives.total(), weights=lives.root))}."
            )
    said += clear_effects(blocks["coefficient"], "the life history")
    for quantity, start in (
        ("additive_variance", "The additive genetic variance for fitness is"),
        ("response", "It predicts a gain in mean fitness, each generation, of"),
        ("growth_rate", "The population's growth rate, lambda, is"),
    ):
        if quantity in blocks and np.isfinite((e := blocks[quantity].estimates).value[0]):
            ends = interval(e.lower[0], e.upper[0], e.std_error[0])
            said.append(f"{start} {blocks[quantity].cells(0)[1]} (95% interval {ends}).")
    return said


def methods(parameters: Parameters) -> str:
    fit, model, life = parameters.fit, parameters.model, parameters.life
    stages = [
        f"{s.name} ({s.described}{f', given {s.after}' * bool(s.after)})" for s in life.stages
    ]
    article = "a" if model.structure.conditional else "an"
    said = [
        f"We fitted {article} {kind(parameters)} aster model (Geyer et al. 2007; Shaw et al. 2008) "
        f"to {counted(len(model.rows), 'complete life history', 'complete life histories')}, by "
        f"maximum likelihood. Its stages were {listed(stages, most=40)}. Lifetime fitness was "
        f"{life.fitness}{', scaled up through the subsample' * bool(life.is_subsample.any())}."
    ]
    if isinstance(life.root, str) or life.root != 1:
        root = life.root if isinstance(life.root, str) else f"{life.root:g} individuals"
        said.append(f"Each row started from {root}.")
    plain = len(model.structure.intercepts) == len(life.stages) and not model.shared_intercepts
    intercepts = "Each stage had its own intercept" if plain else "There were intercepts for "
    intercepts += (
        "" if plain else listed(map(label_of, model.structure.intercepts), most=40) or "none"
    )
    effects = [f"{entry.text} on {entry.label}" for entry in model.entries]
    said.append(intercepts + f", and the effects were {listed(effects)}" * bool(effects) + ".")
    if estimated := [f"{life.stages[j].spread} of {life.names[j]}" for j in fit.pooled.estimated]:
        said.append(
            f"The {listed(estimated, most=12)} {'was' if len(estimated) == 1 else 'were'} "
            "estimated with the coefficients, whose errors allow for that."
        )
    if fit.best.random:
        said.append(
            "Random effects were normal on the canonical scale (Geyer et al. 2013), and were "
            "integrated out by Laplace's approximation. Tests of coefficients use Student's t, "
            "with degrees of freedom after Satterthwaite (1946)."
        )
    if model.sire is not None and (related := model.structure.groupings[model.sire].related):
        said.append(
            f"Breeding values covaried as in a {related.source} of {len(related.levels):,}. The "
            "additive genetic variance for fitness was their variance times the squared slope of "
            "mean fitness in them, at effects of zero."
        )
    elif model.sire is not None:
        tied = any(grouping.tied_to is not None for grouping in model.structure.groupings)
        said.append(
            "The additive genetic variance for fitness was four times the variance among sires"
            f"{', which dams shared,' * tied} times the squared slope of mean fitness in a sire's "
            "effect, at effects of zero."
        )
    if fit.best.limit:
        said.append(
            "The maximum lay at infinity, so we report the limiting conditional model, with "
            "one-sided 95% intervals for means at a bound (Geyer 2009)."
        )
    if parameters.has_ages:
        said.append("The growth rate solves the Euler-Lotka equation for the mean births.")
    expected = parameters.predictor.expected_information and not fit.best.limit
    kinds = "expected" if expected and not fit.best.random else "observed"
    said.append(f"Standard errors are from the {kinds} information and the delta method.")
    return " ".join(said)
