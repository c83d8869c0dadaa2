"""What the reader must know of how an experiment's table was taken."""

import numpy as np

from fitscape.engine.response.series import N
from fitscape.experiments.experiment import Experiment
from fitscape.experiments.moments import Records
from fitscape.tables.wording import counted, quoted


def data_notes(experiment: Experiment) -> list[str]:
    notes, moving = list(experiment.read_notes), experiment.differentials.any(axis=1, keepdims=True)
    controls = [
        line for line, own in zip(experiment.lines, np.ravel(moving), strict=True) if not own
    ]
    if controls:
        notes.append(f"With no selection in it, {quoted(controls)} was taken as a control.")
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
        )
    if (repeats := int(experiment.repeated.sum())) and not experiment.reading.shared_founders:
        notes.append(
            f"The founders' summary is repeated in {counted(repeats, 'line')}. "
            "The paper's likelihood counts them each time, and the allowance for drift once. "
            "Set shared_founders, or with records give individual, to count them once in both."
        )
    return notes


def subtitle(experiment: Experiment) -> str:
    n = int(experiment.on(None).series.data[N].sum())
    generations = counted(int(experiment.lengths.max()), "generation")
    said = f"{counted(len(experiment.lines), 'line')}, {generations}"
    form = "records" if isinstance(experiment.source, Records) else "summaries"
    return f"{said}, {n:,} individuals; {form}" + (
        f" from {experiment.origin.name}" if experiment.origin else ""
    )
