"""fs.reaction_norms: from the user's request to the result."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from fitscape.engine.replicates import DEFAULT_SEED, Runner
from fitscape.models.mixed.fit import Fit
from fitscape.models.random.relatedness import Relatedness
from fitscape.tables.errors import EstimationError, OptionError
from fitscape.tables.options import Names, as_names, one_of
from fitscape.tables.wording import shown
from fitscape.variation.norms.cautions import cautions
from fitscape.variation.norms.findings import Findings
from fitscape.variation.norms.models import (
    OF_THE_PAPER,
    USUAL,
    Models,
    is_built_in,
)
from fitscape.variation.norms.records import Columns, Records
from fitscape.variation.norms.result import ReactionNorms

if TYPE_CHECKING:
    from fitscape.models.bayes.priors import Prior

MOST_STRUCTURES = 30


def reaction_norms(
    data: object,
    trait: str,
    environment: str,
    individual: str,
    *,
    period: str | None = None,
    covariates: Names | None = None,
    random: Names | None = None,
    pedigree: object = None,
    method: str = "reml",
    within: bool = False,
    mean_phenotype: bool = False,
    residuals: Names | None = None,
    where: str | None = None,
    prior: "Prior" = None,
    chains: int | None = None,
    draws: int | None = None,
    seed: int = DEFAULT_SEED,
    n_jobs: int | None = None,
) -> ReactionNorms:
    """Ask whether individuals differ in plasticity, and not merely in their residual variance.

    Parameters
    ----------
    data
        A path, or a pandas, Polars or Arrow table, with a row for each record.
    trait, environment
        Numbers: columns, or expressions of them.
    individual, period
        Columns of labels. A period, such as the year, gets a random intercept.
    covariates
        Columns or formula terms, such as "C(age)".
    random
        Further columns whose levels get a random intercept, such as the nest box.
    pedigree
        A Pedigree, a file or table of one, or a labelled matrix. It splits intercepts and slopes
        into genetic and permanent parts.
    method
        "reml", "ml" or "bayes". The last samples each model, and compares them by DIC; its tests
        stay those of REML.
    within
        Centre the environment on each individual's own mean, which gets a slope of its own.
    mean_phenotype
        Replace each environment's value by the mean trait in it.
    residuals
        The structures to compare: "homogeneous", "trend", "similar_N", "ranked_N" and
        "consecutive_N" for groups of about N environments, or terms such as "C(habitat)". The
        verdict always has its own.
    where
        A condition on rows, such as "year < 2018".
    prior, chains, draws, seed, n_jobs
        For the method "bayes", as in `mixed`.
    """
    one_of("method", method, ("reml", "ml", "bayes"))
    if method != "bayes" and (prior is not None or chains is not None or draws is not None):
        raise OptionError("prior, chains and draws belong to the method 'bayes'. Set method.")
    runner = Runner(seed, n_jobs)
    named = {"trait": trait, "environment": environment, "individual": individual}
    for keyword, text in (named | ({} if period is None else {"period": period})).items():
        if len(as_names(keyword, text)) != 1 or not isinstance(text, str):
            raise OptionError(f"{keyword} takes the name of one column, not {text!r}.")
    asked = as_names("residuals", residuals)
    if len(asked) > MOST_STRUCTURES:
        raise OptionError(f"residuals takes at most {MOST_STRUCTURES} structures.")
    others = as_names("covariates", covariates), as_names("random", random)
    columns = Columns(trait, environment, individual, period, *others, where)
    terms = tuple(text for text in asked if not is_built_in(text))
    records, table = Records.of(data, columns, terms)
    records = (records.on_mean_phenotype() if mean_phenotype else records).checked()

    related = None if pedigree is None else Relatedness.of(individual, pedigree).standardised()
    if related:
        related.placed(individual, records.individual, table, np.arange(len(table)))
    models = Models(records, table, bool(within), bool(mean_phenotype), method != "ml")
    notes, pairs, verdict = [*records.notes, *(related.notes if related else ())], {}, "each"
    for structure in dict.fromkeys(
        (*(asked or (OF_THE_PAPER if method == "bayes" else USUAL)), "each")
    ):
        try:
            if asked or _applies(models, structure):
                pairs[structure] = models.pair(structure)
        except EstimationError as reason:
            if structure == "each":
                raise
            notes.append(f"The structure {shown(structure)} is left out. {reason}")
    if models.allowance:
        verdict += models.allowance
        pairs[verdict] = models.pair(verdict)
    genetic: dict[str, Fit] = {}
    if related:
        wanted = dict.fromkeys([*(name for name in asked if name in pairs), verdict])
        genetic = {f"{name}_genetic_slopes": models.genetic(name, related) for name in wanted}
        genetic[f"{verdict}_genetic_intercepts"] = models.genetic(verdict, related, slopes=False)
    plain = pairs.get(f"homogeneous{models.allowance}")
    even = plain.slopes if plain else models.slopes(f"homogeneous{models.allowance}")
    found = Findings(records, bool(within), bool(mean_phenotype), pairs, verdict, genetic, even)
    if method == "bayes":
        from fitscape.models.bayes.analysis import sampled

        posteriors = {
            name: sampled(fit._fit, prior=prior, chains=chains, draws=draws, runner=runner)
            for name, fit in found.fits.items()
        }
        found = replace(found, posteriors=posteriors)
    notes += cautions(found, models)
    origin = records.origin.joined([related.origin] if related else [])
    return ReactionNorms(len(records.y), tuple(dict.fromkeys(notes)), origin, found)


def _applies(models: Models, structure: str) -> bool:
    """The usual structures that these environments cannot have are no news."""
    try:
        models.groups(structure)
    except EstimationError:
        return False
    return True
