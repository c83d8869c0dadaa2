"""What the reader must know of how an experiment's table was taken."""

import numpy as np

from fitscape.engine.response.series import N
from fitscape.experiments.experiment import Experiment
from fitscape.experiments.founders import LEAST_GAP, gap_between_founders
from fitscape.experiments.moments import Records
from fitscape.tables.wording import counted, quoted


def data_notes(experiment: Experiment) -> list[str]:
    notes = [*experiment.read_notes, *on_founders(experiment), *_on_slips(experiment)]
    notes += _on_limits(experiment)
    moving = ~experiment.controls[:, None]
    if controls := [experiment.lines[i] for i in np.flatnonzero(experiment.controls)]:
        chance = " beyond chance" * bool(experiment.differentials[experiment.controls].any())
        notes.append(f"With no selection in it{chance}, {quoted(controls)} was taken as a control.")
    elif not np.ptp(experiment.ways):
        notes.append(
            "With no control and no line selected the other way, a trend in the environment "
            "cannot be told from a response."
        )
    if (gaps := experiment.parents & ~experiment.seen & moving).any():
        notes.append(
            f"Nothing was measured in {experiment.places(gaps)}. "
            + (
                "Selection there was taken to be like that before and after."
                if experiment.reading.unmeasured == "selected"
                else "That is taken to mean that nobody was selected there. If selection went "
                "on, the additive variance is overestimated: set unmeasured to 'selected'."
            )
        )
    if (rests := experiment.parents & experiment.seen & ~experiment.selected & moving).any():
        notes.append(
            f"No breeders are given in {experiment.places(rests)}, so it counts as unselected."
            + " If the breeders' means are in their offspring's rows, move each back a generation."
            * bool(not experiment.selected[:, 0].any())
        )
    if (repeats := int(experiment.repeated.sum())) and not experiment.reading.shared_founders:
        notes.append(
            f"The same founders recur in {counted(repeats, 'other line')}. The estimates with "
            "drift count them once, but those that ignore it count them each time. "
            "Set shared_founders, or with records give individual, to count them once in both."
        )
    return notes


def on_founders(experiment: Experiment) -> list[str]:
    """Signs that the lines do not start from one population, as every model takes them to."""
    notes = []
    if (gap := gap_between_founders(experiment)) > LEAST_GAP:
        notes.append(
            f"The lines start up to {gap:.1f} phenotypic SD apart. That was put down to their "
            "environments, since estimates that pool them assume one base population. If they had "
            "several, analyse each on its own with where."
        )
    if late := [experiment.lines[i] for i in np.flatnonzero(~experiment.seen[:, :2].any(axis=1))]:
        notes.append(
            f"Though first measured later, {quoted(late)} was taken to descend straight from the "
            "founders. A line that was split from a selected one does not: leave it out with where."
        )
    return notes


def _on_limits(experiment: Experiment) -> list[str]:
    source, sizes = experiment.source, experiment.sizes
    if isinstance(source, Records):
        ends = (source.y == end for end in (source.y.min(), source.y.max()))
        counts = np.max([np.bincount(source.cell, at, source.size) for at in ends], axis=0)
        piled = (experiment.grid(counts) > sizes / 4) & (sizes >= 20)
        sign = "Over a quarter have the trait's least or greatest value"
    else:
        variances = np.where(sizes >= 20, experiment.on(None).variances, np.nan)
        piled = variances < variances[:, :1] / 8
        sign = "The variance is under an eighth of the founders'"
    if not piled.any():
        return []
    return [
        f"{sign} in {experiment.places(piled)}. The models are for a normal trait, and a floor or "
        "ceiling passes for canalization or epistasis. Transform the trait, or keep the earlier "
        "generations with where."
    ]


def _on_slips(experiment: Experiment) -> list[str]:
    """Of typing: one wrong summary can decide the ranking."""
    notes, scaled = [], experiment.on(None)
    if (step := np.gcd.reduce(np.flatnonzero(experiment.seen.any(axis=0)))) > 1:
        notes.append(
            f"The generations are numbered in steps of {step}. If those are dates, count "
            "generations instead, or rates per generation will be too low."
        )
    # With 20 individuals, sampling almost never gives such a leap to both sides.
    odd, ample = np.zeros_like(experiment.seen), experiment.sizes >= 20
    spread = np.log(np.where(scaled.variances > 0, scaled.variances, np.nan))
    for values, far in ((scaled.means / scaled.unit, 2.5), (spread, np.log(6))):
        steps = np.diff(np.where(ample, values, np.nan), axis=1)
        before, after = steps[:, :-1], steps[:, 1:]
        odd[:, 1:-1] |= (before * after < 0) & (np.minimum(abs(before), abs(after)) > far)
    if odd.any():
        notes.append(
            f"The mean or variance in {experiment.places(odd)} is far from those before and "
            "after it. Check it, since one wrong value can pass for a mechanism."
        )
    return notes


def subtitle(experiment: Experiment) -> str:
    n = int(experiment.founders_once(experiment.on(None).series).data[N].sum())
    generations = counted(int(experiment.lengths.max()), "generation")
    said = f"{counted(len(experiment.lines), 'line')}, {generations}"
    form = "records" if isinstance(experiment.source, Records) else "summaries"
    return " ".join([f"{said}, {n:,} individuals; {form}", *experiment.origin.said()])
