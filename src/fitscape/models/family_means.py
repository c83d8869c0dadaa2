"""A sample of line or family means, made from a sample of individuals."""

from dataclasses import replace

import numpy as np

from fitscape._arrays import Floats
from fitscape.models.sample import Sample
from fitscape.tables.errors import DataError
from fitscape.tables.wording import counted, listed, shown


def family_means(sample: Sample, *, link_groups: bool) -> Sample:
    """Average each family within each group.

    With `link_groups`, a family that is found in several groups becomes a cluster.
    """
    assert sample.family
    request, name = sample.request, listed(sample.request.means)
    cell = sample.group.crossed(sample.family) if sample.group else sample.family
    _, first, sizes = np.unique(cell.codes, return_index=True, return_counts=True)
    order = np.argsort(cell.codes, kind="stable")

    def average(columns: Floats) -> Floats:
        return np.add.reduceat(columns[order], np.cumsum(sizes) - sizes) / sizes[:, None]

    cluster = sample.cluster
    if cluster and (split := cluster.codes != cluster.codes[first][cell.codes]).any():
        row = int(split.argmax())
        raise DataError(
            f"The {name} {shown(sample.family.levels[sample.family.codes[row]])} lies in more than "
            f"one cluster (see row {sample.rows[row]}), so its mean belongs to none. Leave out "
            "cluster, or give one that holds whole families."
        )
    spread = f"{sizes.min():,}" + f" to {sizes.max():,}" * bool(sizes.max() > sizes.min())
    note = (
        f"Selection is on the unweighted means of {name}: {counted(len(sizes), 'mean')} of "
        f"{spread} rows each."
    )
    if link_groups and cluster is None and len(sizes) > len(sample.family.levels):
        cluster, request = sample.family, replace(request, cluster=request.means)
        note += f" Means of the same {name} in different groups are resampled together."
    return replace(
        sample,
        request=request,
        fitness=average(sample.fitness),
        traits=average(sample.traits),
        covariates=average(sample.covariates),
        group=sample.group and sample.group.take(first),
        cluster=cluster and cluster.take(first),
        family=None,
        lives=None,
        rows=sample.rows[first],
        notes=(*sample.notes, note),
    )
