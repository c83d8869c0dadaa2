"""The subcommands for selection experiments."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

import fitscape as fs
from fitscape.cli.shared import Files, named_numbers

Scale = Literal["original", "log", "evolvability", "heritability", "power", "logit"]


@Parameter(name="*", group=Group("Columns, if they have other names", sort_key=2))
@dataclass(frozen=True)
class Columns:
    line: str | None = None
    """The selection line."""
    generation: str | None = None
    """Its number."""
    mean: str | None = None
    """In summaries: the mean of all who were measured."""
    variance: str | None = None
    """Their variance."""
    n: str | None = None
    """Their number."""
    selected_mean: str | None = None
    """The breeders' mean."""
    selected_variance: str | None = None
    """Their variance, if known."""
    n_selected: str | None = None
    """Their number, if known."""
    phenotype: str | None = None
    """In records: the trait."""
    selected: str | None = None
    """1 for those that bred."""
    individual: str | None = None
    """Labels by which shared founders are counted once."""


@Parameter(name="*", group=Group("The experiment", sort_key=1))
@dataclass(frozen=True)
class Design:
    intervals: Literal["drift", "deterministic"] = "drift"
    """Whether intervals and rankings allow for drift, or are the paper's."""
    breeders: float | Literal["measured"] | None = None
    """The effective number of breeders, if not the number selected."""
    project: int = 0
    """The number of future generations to show."""
    power: float | None = None
    """The exponent of the power scale."""
    ddof: int = 1
    """0 if variances have the divisor n."""
    shared_founders: bool = False
    """Count identical summaries of the first generation once."""
    unmeasured: Literal["unselected", "selected"] = "unselected"
    """What happened in a generation with no measurements."""
    where: str | None = None
    """A condition on rows, such as "generation <= 20"."""


_COLUMNS, _DESIGN, _FILES = Columns(), Design(), Files()


def response(
    data: Path,
    /,
    *,
    scale: Scale | None = None,
    bulmer: bool = False,
    effective_size: float | None = None,
    design: Design = _DESIGN,
    columns: Columns = _COLUMNS,
    files: Files = _FILES,
) -> None:
    """Find a selection experiment's scale, trends and mechanisms.

    Parameters
    ----------
    data
        Summaries (line, generation, mean, variance, n, selected_mean) or individuals (line,
        generation, phenotype, selected).
    scale
        The scale to use, if it is not to be chosen.
    bulmer
        Put the Bulmer effect in every mechanistic model.
    effective_size
        Ne, for the loss of variance, if it is known.
    """
    options: dict[str, Any] = {"scale": scale, "bulmer": bulmer, "effective_size": effective_size}
    files.run(data, lambda file: fs.response(file, **options, **asdict(design), **asdict(columns)))


def response_model(
    data: Path,
    /,
    *,
    mechanisms: list[str] | None = None,
    trend: Literal["constant", "linear", "exponential", "lag1", "lag2", "lag3"] | None = None,
    scale: Scale = "original",
    fixed: list[str] | None = None,
    distance: Literal["absolute", "squared"] = "absolute",
    free_disequilibrium: bool = False,
    mutation_scale: Literal["absolute", "mean", "phenotypic", "environmental"] | None = None,
    signed: bool = False,
    shared_environment: bool = False,
    variance_drifts: Annotated[
        bool, Parameter(negative=("--no-variance-drifts", "--steady-variance"))
    ] = True,
    design: Design = _DESIGN,
    columns: Columns = _COLUMNS,
    files: Files = _FILES,
) -> None:
    """Fit one model of genetic architecture to a selection experiment.

    Parameters
    ----------
    data
        Summaries or individuals, as for response.
    mechanisms
        Any of drift, mutation, bulmer, loci, epistasis, genetic_canalization,
        environmental_canalization, natural_selection, conditional, free_optimum,
        macro_environment and random_drift.
    trend
        A description of how the variances change.
    scale
        The scale of the model.
    fixed
        Values for parameters, such as Ne=10.
    distance
        How canalization depends on the distance from the optimum.
    free_disequilibrium
        Estimate the founders' linkage disequilibrium.
    mutation_scale
        What the mutational variance is in proportion to.
    signed
        Let a trend's lags have negative weights.
    shared_environment
        Give each generation one environmental shift, common to the lines.
    variance_drifts
        Whether random_drift moves the variances too, and not only the means.
    """
    options: dict[str, Any] = {"trend": trend, "scale": scale}
    options["fixed"] = named_numbers("--fixed", "Ne=10", fixed or [])
    options |= {"distance": distance, "free_disequilibrium": free_disequilibrium, "signed": signed}
    options |= {"mutation_scale": mutation_scale, "shared_environment": shared_environment}
    options |= {"variance_drifts": variance_drifts} | asdict(design) | asdict(columns)
    files.run(data, lambda file: fs.response_model(file, mechanisms, **options))
