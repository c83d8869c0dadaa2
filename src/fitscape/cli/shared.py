"""The flags that several subcommands share, and the way that each ends."""

import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Group, Parameter

from fitscape.tables.errors import OptionError

if TYPE_CHECKING:
    from fitscape.display.result import Result
    from fitscape.tables.table import Table

Family = Literal["gaussian", "binomial", "poisson", "negative_binomial"]

_FILES = Group("Files", sort_key=3)
_ROWS = Group("Rows", sort_key=1)
_RANDOM = Group("Resampling", sort_key=2)


@Parameter(name="*", group=_ROWS)
@dataclass(frozen=True)
class UngroupedRows:
    where: str | None = None
    """A condition on rows, such as "year < 2018"."""
    covariates: list[str] | None = None
    """Columns or terms to hold constant, such as "C(block)"."""
    missing_fitness: Literal["drop", "zero"] | None = None
    """What blank fitness means. By default such rows are dropped, unless fitness is never 0."""
    cluster: list[str] | None = None
    """Columns that mark rows which are not independent."""


@Parameter(name="*", group=_ROWS)
@dataclass(frozen=True)
class Rows(UngroupedRows):
    by: list[str] | None = None
    """Columns that define groups, such as sex or year."""


@Parameter(name="*", group=_RANDOM)
@dataclass(frozen=True)
class Resampling:
    replicates: int | None = None
    """The number of bootstrap replicates."""
    seed: int = 1983
    """Fixes everything random."""
    n_jobs: int | None = None
    """Cores to use; by default all of them, on long work."""


@Parameter(name="*", group=_FILES)
@dataclass(frozen=True)
class Files:
    out: Annotated[list[Path], Parameter(show_default=False)] = field(default_factory=list)
    """Files to write: report (.html), table (.csv, .xlsx, .json), figure (.png, .svg, .pdf)."""
    figure: str | None = None
    """Which figure to write, if not the main one."""
    sheet: str | None = None
    """The sheet of a workbook, if several could hold the data."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, if numbers such as 1,234 could be read either way."""

    def run(self, data: Path, analyse: "Callable[[object], Result]", *inputs: Path) -> None:
        from fitscape.tables.reading import File

        finish(
            lambda: analyse(File(data, self.sheet, self.decimal)),
            self.out,
            self.figure,
            [data, *inputs],
        )


@Parameter(name="*", group=_FILES)
@dataclass(frozen=True)
class PedigreeLayout:
    pedigree_columns: tuple[str, str, str] | None = None
    """The pedigree's names for id, dam and sire."""
    pedigree_sheet: str | None = None
    """Its sheet of a workbook, if several could hold it."""

    def open(self, name: str, path: Path) -> object:
        """Read a pedigree or a matrix once, however many fits use it."""
        from fitscape.models.random.pedigree import Pedigree
        from fitscape.models.random.relatedness import Relatedness
        from fitscape.tables.reading import File

        file = File(path, self.pedigree_sheet)
        if names := self.pedigree_columns:
            return Pedigree(file, id=names[0], dam=names[1], sire=names[2])
        return Relatedness.of(name, file)


def finish(
    analyse: "Callable[[], Result]", out: list[Path], figure: str | None, inputs: list[Path]
) -> None:
    """Check the outputs first, so that a slip in their names costs no waiting."""
    from fitscape.display.files import check_output

    for path in out:
        check_output(path, inputs)
    result = analyse()
    written = [result.save(path, figure) for path in out]
    print(result, flush=True)
    for path in written:
        print(f"Wrote {path}", file=sys.stderr)


def read_once(file: object, texts: Iterable[str | None]) -> "Table":
    """For several analyses, which between them use these expressions."""
    from fitscape.models.expressions import names_in
    from fitscape.tables.reading import load

    return load(file, names_in(filter(None, texts)))


def related_files(texts: list[str] | None) -> dict[str, Path]:
    pairs = [text.partition("=") for text in texts or []]
    if not all(name and path for name, _, path in pairs):
        raise OptionError("Write --related like animal=pedigree.csv.")
    return {name: Path(path) for name, _, path in pairs}


def named_numbers(flag: str, example: str, pairs: list[str]) -> dict[str, float]:
    parts = [pair.rpartition("=") for pair in pairs]
    with suppress(ValueError):
        numbers = {name.strip(): float(value) for name, _, value in parts if name}
        if len(numbers) == len(pairs):
            return numbers
    raise OptionError(
        f"{flag} takes pairs such as {example}, each name once, not {' '.join(pairs)!r}."
    )
