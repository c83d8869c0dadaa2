"""fs.animal_model: from the user's request to the result."""

import numpy as np

from fitscape.models.cautions import aliasing_notes
from fitscape.models.random.cautions import FEW_LEVELS
from fitscape.tables.errors import OptionError
from fitscape.tables.options import Names, as_names
from fitscape.tables.wording import counted, listed, quoted, shown
from fitscape.variation.animal.fit import Fit
from fitscape.variation.animal.genetics import Genetics
from fitscape.variation.animal.records import Columns, Records
from fitscape.variation.animal.result import AnimalModel


def animal_model(
    data: object,
    traits: Names,
    individual: str,
    pedigree: object,
    *,
    covariates: Names | None = None,
    random: Names | None = None,
    where: str | None = None,
) -> AnimalModel:
    """Estimate heritabilities, the G matrix and breeding values from relatives, by REML.

    Parameters
    ----------
    data
        A path, or a pandas, Polars or Arrow table, with a row for each record. An individual with
        several records also gets a permanent effect.
    traits
        Columns or expressions. A row may lack some of them. One with two values has its
        heritability on the scale of liability.
    individual
        The column of ids, as the pedigree has them.
    pedigree
        A Pedigree, a file or table of one, or a labelled matrix of relationships.
    covariates
        Columns or formula terms, with their own effects on each trait.
    random
        Columns whose levels share an environment, such as the mother, nest or year.
    where
        A condition on rows, such as "year < 2018".
    """
    if not (names := as_names("traits", traits)):
        raise OptionError("traits is empty. Give at least one column.")
    if not isinstance(individual, str):
        raise OptionError(f"individual takes the name of one column, not {individual!r}.")
    others = as_names("covariates", covariates), as_names("random", random)
    records = Records.of(data, Columns(names, individual, *others, where), pedigree)
    genetics = Genetics(Fit.of(records))
    notes = dict.fromkeys([*records.notes, *_of_liabilities(genetics), *_cautions(genetics.fit)])
    return AnimalModel(records.y.shape[1], tuple(notes), records.origin, genetics)


def _of_liabilities(genetics: Genetics) -> list[str]:
    notes = []
    for k, own in genetics.liabilities.items():
        trait = shown(genetics.traits[k])
        notes.append(
            f"{trait} has two values, so its heritability, like any repeatability, is that of a "
            "normal liability with a threshold. Its variances, correlations and breeding values "
            "are on the observed scale, as a forecast needs them."
        )
        if own.certain:
            notes.append(
                f"The covariates predict {trait} perfectly in {counted(own.certain, 'row')}, so "
                "the liability's heritability rests on the others."
            )
    return notes


def _cautions(fit: Fit) -> list[str]:
    records, variances, notes = fit.records, fit.variances, []
    for basis in fit.bases:
        notes += aliasing_notes(basis, records.fixed.names)
    if unknown := [
        e.name for e, no in zip(variances.entries, variances.unidentified, strict=True) if no
    ]:
        notes.append(
            f"The design cannot separate {quoted(unknown)} from the rest, so "
            "nothing that depends on the split is given. That happens when recorded individuals "
            "have no recorded relatives, when the only relatives share a random effect, or when "
            "two traits are never recorded together."
        )
    for t, name in enumerate(records.classes):
        values = fit.derived.value(fit.selectors[name]).diagonal()
        if zeros := [trait for trait, v in zip(records.traits, values, strict=True) if v == 0]:
            notes.append(
                f"The {shown(name)} variance of {listed(zeros)} is estimated as exactly zero. That "
                "is a finding and not a failure, and its interval shows how large it could be."
            )
        elif (rank := int(fit.random.roots[t].any(axis=0).sum())) < len(values) and not unknown:
            notes.append(
                f"The {shown(name)} effects vary along only {counted(rank, 'axis', 'axes')}, so "
                "some correlation is at its limit. The intervals show how far from it they may be."
            )
        if (count := len(records.classes[name].levels)) < FEW_LEVELS:
            notes.append(f"With {count} levels, {shown(name)} may serve better as a covariate.")
    residuals = fit.derived.value(fit.selectors["residual"]).diagonal() < 2e-4 * fit.units**2
    if residuals.any():
        notes.append(
            f"The residual variance of {listed(np.array(records.traits)[residuals])} is in effect "
            "zero: relatives are as alike as genes can make them, or more."
        )
    if (size := records.related.diagonal[records.classes["additive"].codes].mean()) > 1.1:
        notes.append(
            "G and the heritabilities are those of a base population that is not inbred. The "
            f"recorded individuals are, and among them the additive variance is {size:.2f} times "
            "as large, as is the response to selection."
        )
    if not records.columns.random:
        notes.append(
            "What siblings share besides additive genes (a mother, a nest, dominance) counts here "
            "as genetic. If there are half sibs or other relatives, random can take it apart."
        )
    return notes
