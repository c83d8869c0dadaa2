"""The subcommand for reaction norms."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import fitscape as fs
from fitscape.cli.models import Sampling
from fitscape.cli.shared import Files, PedigreeLayout, Resampling

if TYPE_CHECKING:
    from fitscape.display.result import Result

_SAMPLING, _FILES, _LAYOUT = Sampling(), Files(), PedigreeLayout()


def reaction_norms(
    data: Path,
    /,
    *,
    trait: str,
    environment: str,
    individual: str,
    period: str | None = None,
    covariates: list[str] | None = None,
    random: list[str] | None = None,
    pedigree: Path | None = None,
    method: Literal["reml", "ml", "bayes"] = "reml",
    within: bool = False,
    mean_phenotype: bool = False,
    residuals: list[str] | None = None,
    where: str | None = None,
    sampling: Sampling = _SAMPLING,
    seed: int = Resampling.seed,
    n_jobs: int | None = None,
    files: Files = _FILES,
    layout: PedigreeLayout = _LAYOUT,
) -> None:
    """Ask whether individuals differ in plasticity.

    Parameters
    ----------
    data
        A table with a row for each record.
    trait
        What responds: a column or an expression.
    environment
        What it responds to, as a number.
    individual
        The column that says whose record it is.
    period
        The column of years or the like, which get a random intercept.
    covariates
        Columns or terms to hold constant, such as "C(age)".
    random
        Further columns whose levels each get a random intercept.
    pedigree
        A table with the columns id, dam and sire, for the genetic part of intercepts and slopes.
    method
        How the models are fitted.
    within
        Centre the environment on each individual's own mean.
    mean_phenotype
        Replace each environment's value by the mean trait in it.
    residuals
        The structures to compare, such as homogeneous, trend, similar_7 or "C(habitat)".
    where
        A condition on rows, such as "year < 2018".
    seed
        Fixes the chains.
    n_jobs
        Cores to use for them.
    """
    options: dict[str, Any] = {"period": period, "covariates": covariates, "random": random}
    options |= {"method": method, "within": within, "mean_phenotype": mean_phenotype}
    options |= {"residuals": residuals, "where": where}
    options |= {**sampling.keywords(), "seed": seed, "n_jobs": n_jobs}

    def analyse(file: object) -> "Result":
        related = pedigree and layout.open(individual, pedigree)
        return fs.reaction_norms(file, trait, environment, individual, pedigree=related, **options)

    files.run(data, analyse, *filter(None, [pedigree]))
