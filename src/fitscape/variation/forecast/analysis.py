"""fs.forecast: from G and beta to the change in each trait."""

from dataclasses import replace

import numpy as np

from fitscape._arrays import Floats
from fitscape.display.account import figure
from fitscape.display.result import Result
from fitscape.engine.estimates import Estimates
from fitscape.engine.replicates import DEFAULT_SEED
from fitscape.models.slopes import Slopes, units_on
from fitscape.tables.errors import DataError, OptionError
from fitscape.tables.options import one_of
from fitscape.tables.reading import origin_of
from fitscape.tables.wording import listed, quoted, shown
from fitscape.variation.derived import DRAWS, normal_draws, root_of, summarised
from fitscape.variation.forecast.result import Forecast
from fitscape.variation.g_matrix import GMatrix
from fitscape.variation.gradients import in_order, slopes_of


def forecast(
    genetics: object,
    selection: object,
    *,
    G_errors: object = None,
    beta_errors: object = None,
    scale: str | None = None,
    trait_sds: object = None,
    trait_means: object = None,
    fitness: str | None = None,
    one_sex: bool = False,
) -> Forecast:
    """Predict each trait's change in one generation, in its own units: G times beta.

    Parameters
    ----------
    genetics
        A result of `animal_model`; or a published G in the traits' own units, as a table or file
        with their names.
    selection
        A result that has gradients, on any scale; or a published beta, as numbers by trait.
    G_errors, beta_errors
        The standard errors of published figures.
    scale
        Of a published beta: for each "sd" or "mean" of a trait, or on the scale of G ("none").
    trait_sds, trait_means
        For that scale, if not those of the animal model.
    fitness
        The trait in G that is fitness, for the Robertson-Price estimate. By default it is that of
        the gradients, if G has it.
    one_sex
        Selection acts in one sex only, and so counts half.
    """
    if estimated := getattr(genetics, "_g_matrix", None):
        if G_errors is not None:
            raise OptionError("This G has its own errors. Leave out G_errors.")
        G = estimated()
    elif isinstance(genetics, Result):
        raise OptionError("Give the result of animal_model, or a G matrix, and then the gradients.")
    else:
        G = GMatrix.published(genetics, G_errors)
    slopes, notes = slopes_of(selection, G, beta_errors), list[str]()
    first = next(iter(slopes.values()))
    if first.units is None:
        units = _units(first, G, scale, {"sd": trait_sds, "mean": trait_means}, notes)
        slopes = {None: (first := replace(first, units=units))}
    elif scale or trait_sds is not None or trait_means is not None:
        raise OptionError("These gradients know their own scale. Leave out scale and its traits'.")

    w = G.find(fitness or first.fitness)
    if fitness and (w is None or G.phenotypes is None):
        raise OptionError(f"fitness must be one of an animal model's traits: {quoted(G.traits)}.")
    if w is not None and G.phenotypes and G.phenotypes.least[w] < 0:
        raise DataError(
            f"{shown(G.traits[w])} has negative values in the animal model, so it is no fitness. "
            "Give it as counted: never centred or standardised."
        )
    kept = [k for k in range(len(G.traits)) if k != w]
    share = 0.5 if one_sex else 1.0
    found = {name: _response(G, own, kept, share, w) for name, own in slopes.items()}
    notes += _cautions(G, first, kept, bool(one_sex), len(slopes) > 1)
    sources = [own for own in (genetics, selection) if isinstance(own, Result)]
    notes += dict.fromkeys(note for own in sources for note in own.notes)
    origin = origin_of(genetics).joined([origin_of(G_errors), *(own._origin for own in sources)])
    traits, n = tuple(G.traits[k] for k in kept), max((own.n for own in sources), default=0)
    return Forecast(n, tuple(notes), origin, traits, found, f"{G.methods} {first.methods}", share)


def _units(
    slopes: Slopes, G: GMatrix, scale: str | None, given: dict[str, object], notes: list[str]
) -> Floats:
    stated = [name for name, values in given.items() if values is not None]
    scale = scale or (stated[0] if stated else slopes.scale)
    if scale is None:
        notes.append(
            "Beta was taken to be on the same scale as G. If it is for standardised traits and G "
            "is not, set scale to 'sd'."
        )
    if one_of("scale", scale or "none", ("sd", "mean", "none")) == "none" or scale is None:
        if stated:
            raise OptionError(f"trait_{stated[0]}s has no use on the scale 'none'. Leave one out.")
        return np.ones(len(slopes.traits))
    own = units_on(scale, *G.phenotypes[:2]) if G.phenotypes else None
    if given[scale] is None and own is None:
        raise OptionError(
            f"Beta is for each {scale} of a trait, so give trait_{scale}s; or, if G is on that "
            "scale too, set scale to 'none'."
        )
    if own is not None and given[scale] is None:
        units = own[G.places(slopes.traits)]
        used = listed(f"{t} {figure(u)}" for t, u in zip(slopes.traits, units, strict=True))
        notes.append(f"The {scale} of each trait was that in the animal model's rows: {used}.")
    else:
        units = in_order(f"trait_{scale}s", given[scale], slopes.traits)
    if units.min() <= 0:
        raise DataError(f"The {scale} of {shown(slopes.traits[units.argmin()])} must be above 0.")
    return units


def _response(
    G: GMatrix, slopes: Slopes, kept: list[int], share: float, w: int | None
) -> dict[str, Estimates]:
    """Column 0 of each array is the estimate, and the rest are draws."""
    assert slopes.units is not None
    drawn = np.repeat(G.value[..., None], DRAWS, axis=2) if G.draws is None else G.draws
    matrices, beta = np.dstack([G.value, drawn]), np.zeros((len(G.traits), DRAWS + 1))
    at, V = G.places(slopes.traits), slopes.covariance
    if V is not None:
        beta[at, 1:] = root_of(V) @ normal_draws(len(at), DEFAULT_SEED + 1)
    beta[at] = share * (beta[at] + slopes.beta[:, None]) / slopes.units[:, None]
    total, direct = np.einsum("ijd,jd->id", matrices, beta), matrices.diagonal().T * beta
    parts = {"response": total, "direct_response": direct, "correlated_response": total - direct}
    if w is not None and G.phenotypes:
        parts["robertson_price"] = share * matrices[:, w] / G.phenotypes.means[w]
    if G.draws is None and V is None:
        return {name: Estimates.bare(own[kept, 0]) for name, own in parts.items()}
    return {
        name: summarised(own[kept, 0], own[kept, 1:].std(axis=1), own[kept, 1:])
        for name, own in parts.items()
    }


def _cautions(
    G: GMatrix, slopes: Slopes, kept: list[int], one_sex: bool, grouped: bool
) -> list[str]:
    notes, at = [], set(G.places(slopes.traits).tolist())
    if unselected := [G.traits[k] for k in kept if k not in at]:
        notes.append(
            f"With no gradient for {listed(unselected)}, direct selection there is taken as zero."
        )
    exact = ["G"] * (G.draws is None) + ["beta"] * (slopes.covariance is None)
    if exact:
        how = "there are no intervals" if len(exact) > 1 else "the intervals are too short"
        notes.append(
            f"The error of {listed(exact)} is not known, so {how}. Give "
            f"{listed(f'{name}_errors' for name in exact)}."
        )
    if grouped:
        notes.append("Each group's forecast is for a population that is all selected as it is.")
    notes.append(
        "G times beta holds only if the traits cause the differences in fitness, and no other "
        "trait or environment does both."
        + " Selection is taken to act in both sexes."
        * (not one_sex)
    )
    return notes
