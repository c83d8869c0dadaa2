"""What a reader must know of the three steps."""

from fitscape.experiments.cautions import on_drift, troubles
from fitscape.experiments.describing import data_notes
from fitscape.experiments.steps.findings import (
    Findings,
)
from fitscape.tables.wording import listed


def cautions(found: Findings) -> list[str]:
    notes = [*data_notes(found.experiment), *on_drift(found.baseline)]
    notes += [f"{reason} It was left out." for reason in found.left_out.values()]
    if found.shifts:
        notes.append(
            "The means scatter more than sampling and drift explain, so the rankings also allow "
            "for an environmental shift in each generation of each line."
        )
    for scale, bonus in found.scales["bonus"].groupby("scale").first().items():
        if abs(bonus) > 0.5:
            notes.append(
                f"Converting summaries gives the {scale} scale {2 * bonus:,.1f} in AIC whatever "
                "the trait's distribution, and that was taken off. Individual records would also "
                "let skew count."
            )
    if found.experiment.source.guessed:
        notes.append("Where the breeders' variance is not given, truncation selection was assumed.")
    if found.experiment.lengths.max() < 10:
        notes.append("With under ten generations, mechanisms can seldom be told apart.")
    ridges = [
        name for name, fit in found.by_mechanism.items() if "ridge" in fit.curvature.status.values()
    ]
    if ridges:
        notes.append(f"Some parameters are on a ridge, and not estimated, in {listed(ridges)}.")
    return notes + [f"In {found.best}: {note}" for note in troubles(found.by_mechanism[found.best])]
