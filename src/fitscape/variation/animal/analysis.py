"""fs.animal_model: from the user's request to the result."""

from fitscape.tables.errors import OptionError
from fitscape.tables.options import Names, as_names
from fitscape.tables.wording import counted, shown
from fitscape.variation.animal.cautions import cautions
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
    notes = dict.fromkeys([*records.notes, *_of_liabilities(genetics), *cautions(genetics.fit)])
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
