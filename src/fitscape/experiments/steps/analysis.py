"""fs.response: from the user's request to the result."""

from fitscape.engine.replicates import DEFAULT_SEED
from fitscape.engine.response.model import Model
from fitscape.experiments.analysis import allows_drift
from fitscape.experiments.experiment import Experiment, Reading
from fitscape.experiments.founders import refuse_several_bases
from fitscape.experiments.projection import MOST_AHEAD, projection
from fitscape.experiments.steps.cautions import cautions
from fitscape.experiments.steps.findings import Findings
from fitscape.experiments.steps.result import Response
from fitscape.tables.errors import DataError, OptionError
from fitscape.tables.options import positive, whole

MOST_CELLS = 4_000


def response(
    data: object,
    *,
    scale: str | None = None,
    power: float | None = None,
    bulmer: bool = False,
    effective_size: float | None = None,
    intervals: str = "drift",
    breeders: float | str | None = None,
    project: int = 0,
    ddof: int = 1,
    shared_founders: bool = False,
    unmeasured: str = "unselected",
    where: str | None = None,
    **columns: str | None,
) -> Response:
    """Find a selection experiment's scale, trends and mechanisms (Le Rouzic et al. 2011).

    Parameters
    ----------
    data, columns
        A table of summaries or of individuals, and other names for its columns, as for
        `response_model`.
    scale, power
        The scale for the second and third steps, if it is not to be chosen by the first.
    bulmer
        Put the Bulmer effect in every mechanistic model.
    effective_size
        Ne, for the loss of variance, if it is known. By default the drift model estimates it.
    intervals, breeders, project, ddof, shared_founders, unmeasured, where
        As for `response_model`. `intervals` also says whether the rankings allow for drift.
    """
    asked = (
        None if scale is None and power is None else Model(scale=scale or "original", power=power)
    )
    if effective_size is not None and positive("effective_size", effective_size) < 1:
        raise OptionError(f"effective_size must be at least 1, not {effective_size!r}.")
    drifts, ahead = allows_drift(intervals), whole("project", project, 0, MOST_AHEAD)
    reading = Reading(ddof, breeders, shared_founders, unmeasured, where)
    experiment = Experiment.of(data, columns, reading)
    if experiment.seen.size > MOST_CELLS:
        raise DataError(
            f"The whole analysis takes at most {MOST_CELLS:,} generations in all lines, not "
            f"{experiment.seen.size:,}. Choose some lines with where, or use response_model."
        )
    refuse_several_bases(experiment)
    found = Findings(experiment, drifts, asked, bool(bulmer), effective_size)
    notes = tuple(cautions(found))
    projected = projection(found.projected, ahead, None, DEFAULT_SEED) if ahead else None
    return Response(experiment.rows, notes, experiment.origin, found, projected)
