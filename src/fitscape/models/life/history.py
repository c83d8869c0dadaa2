"""fs.LifeHistory: a tree of stages."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fitscape._arrays import Mask
from fitscape.display import files
from fitscape.engine.lives.tree import ROOT
from fitscape.models.life.file import read_life, written
from fitscape.models.life.stage import Stage
from fitscape.tables.errors import OptionError
from fitscape.tables.options import positive
from fitscape.tables.origin import Origin
from fitscape.tables.reading import origin_of
from fitscape.tables.wording import did_you_mean, listed, quoted, shown

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_STAGES = 200


@dataclass(frozen=True, init=False, repr=False)
class LifeHistory:
    """The stages that make up lifetime fitness, each depending on one before it.

    Parameters
    ----------
    stages
        A list of `Stage`, or the path of a TOML file.
    root
        How many individuals each row starts with: a number, or a column such as seeds sown.
    """

    stages: tuple[Stage, ...]
    """With each after the one that it depends on."""
    root: float | str
    origin: Origin = field(compare=False)

    def __init__(
        self, stages: Iterable[Stage] | str | os.PathLike[str], root: float | str | None = None
    ) -> None:
        origin = origin_of(stages)
        if isinstance(stages, str | os.PathLike):
            stages, in_file = read_life(Path(stages))
            root = in_file if root is None else root
        if not isinstance(root, str) or not root.strip():
            root = 1.0 if root is None else positive("root, unless it is a column,", root)
        for name, value in (("stages", _arranged(stages)), ("root", root), ("origin", origin)):
            object.__setattr__(self, name, value)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(stage.name for stage in self.stages)

    @property
    def parents(self) -> tuple[int, ...]:
        names = self.names
        return tuple(ROOT if s.after is None else names.index(s.after) for s in self.stages)

    @property
    def is_fitness(self) -> Mask:
        return np.array([stage.fitness for stage in self.stages], bool)

    @property
    def is_subsample(self) -> Mask:
        return np.array([stage.subsample for stage in self.stages], bool)

    @property
    def fitness(self) -> str:
        """The sum that it is, in words."""
        names = [stage.name for stage in self.stages if stage.fitness]
        return " + ".join(names if len(names) < 5 else [names[0], "...", names[-1]])

    @property
    def columns(self) -> list[str]:
        root = [self.root] if isinstance(self.root, str) else []
        return [*(stage.column or stage.name for stage in self.stages), *root]

    def select(self, key: object) -> Mask:
        """The stages that a key of `effects` stands for."""
        parts = key
        if isinstance(key, str):
            parts = [key] if key in self.names else [n.strip(" `") for n in re.split("[,+]", key)]
        if not isinstance(parts, tuple | list) or not parts:
            raise OptionError(
                f"{key!r} must be a stage's name, a tuple of names, 'fitness' or 'all'."
            )
        chosen, sets = np.zeros(len(self.stages), bool), {"all": True, "fitness": self.is_fitness}
        for name in parts:
            if name not in (known := (*sets, *self.names)):
                raise OptionError(
                    f"There is no stage {shown(name)}.{did_you_mean(str(name), known)}"
                    f" Use 'fitness', 'all', or any of {quoted(self.names, most=20)}."
                )
            chosen |= sets.get(name, np.array(self.names) == name)
        return chosen

    def line(self) -> tuple[str, ...]:
        """The stages that lead to fitness, without subsamples, if there is only one such line."""
        (j, *others), names = np.flatnonzero(self.is_fitness).tolist(), list[str]()
        if others:
            raise OptionError(
                f"Fitness is {self.fitness}, which does not come from one sequence of episodes. "
                "Use gradients, or give a column for each episode."
            )
        while j != ROOT:
            names, j = [self.names[j]] * (not self.stages[j].subsample) + names, self.parents[j]
        return tuple(names)

    def cautions(self) -> list[str]:
        """Of what is allowed, but is more often a slip."""
        parents, fed, notes = self.parents, self.is_fitness, []
        for j in reversed(range(len(parents))):
            if parents[j] != ROOT and fed[j]:
                before, fed[parents[j]] = self.stages[parents[j]], True
                if before.fitness and not before.is_yes_or_no:
                    notes.append(
                        f"Fitness adds {shown(before.name)} to what comes of it. Is that meant?"
                    )
        if apart := [s.name for s, on in zip(self.stages, fed, strict=True) if not (s.after or on)]:
            notes.append(f"No stage of fitness comes after {quoted(apart)}. Is an after missing?")
        return list(dict.fromkeys(notes))

    def plot(self) -> "Figure":
        """Draw the graph."""
        from fitscape.display.style import styled
        from fitscape.models.life.graph import graph

        with styled():
            return graph(self)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write it as .toml, or its graph as .png, .svg or .pdf."""
        ending = Path(path).suffix.lower()
        if ending in files.FIGURE_ENDINGS:
            return files.write(path, files.figure_bytes(self.plot(), ending), self.origin.files)
        if ending != ".toml":
            endings = listed((".toml", *files.FIGURE_ENDINGS), last="or")
            raise OptionError(f"A life history is saved as {endings}, not {shown(ending)}.")
        return files.write(path, self.as_toml().encode(), self.origin.files)

    def as_toml(self) -> str:
        return written(self.stages, self.root)

    def __repr__(self) -> str:
        start = self.root if isinstance(self.root, str) else f"{self.root:g}"
        return "\n".join([f"Life history, from {start}", *self._lines(None, "  ")])

    def _lines(self, parent: str | None, indent: str) -> Iterator[str]:
        for stage in self.stages:
            if stage.after == parent:
                yield f"{indent}-> {stage.name} ({stage.described}{'; fitness' * stage.fitness})"
                yield from self._lines(stage.name, indent + "   ")


def _arranged(given: object) -> tuple[Stage, ...]:
    items = list(given) if isinstance(given, Iterable) else [given]
    stages = [item for item in items if isinstance(item, Stage)]
    if not stages or len(stages) < len(items):
        raise OptionError("A life history takes a list of Stage, or the path of a TOML file.")
    if len(stages) > MOST_STAGES:
        raise OptionError(f"There are {len(stages):,} stages, and the limit is {MOST_STAGES}.")
    by_name: dict[str, Stage] = {stage.name: stage for stage in stages}
    if twice := [name for name, count in Counter(s.name for s in stages).items() if count > 1]:
        raise OptionError(f"More than one stage is called {quoted(twice)}. Give each its own name.")
    for stage in stages:
        if stage.after is not None and stage.after not in by_name:
            raise OptionError(
                f"Stage {shown(stage.name)} comes after {shown(stage.after)}, which is no stage."
                f"{did_you_mean(stage.after, by_name)} For a first stage, which follows the root, "
                "leave after out."
            )
        if stage.after is not None and by_name[stage.after].spread == "sd":
            raise OptionError(
                f"Stage {shown(stage.name)} comes after {shown(stage.after)}, which is normal. A "
                "stage must come after a count, or a yes or no."
            )

    placed: dict[str | None, None] = {None: None}
    while waiting := [stage for stage in stages if stage.name not in placed]:
        if not (ready := [stage for stage in waiting if stage.after in placed]):
            raise OptionError(
                f"The stages {quoted(stage.name for stage in waiting)} come after each other in a "
                "loop. One of them must be a first stage, with no after."
            )
        placed[ready[0].name] = None
    return _with_fitness([by_name[name] for name in placed if name is not None])


def _with_fitness(stages: list[Stage]) -> tuple[Stage, ...]:
    last = [stage for stage in stages if all(other.after != stage.name for other in stages)]
    if empty := [stage.name for stage in last if stage.subsample]:
        raise OptionError(
            f"Nothing comes after the subsample {quoted(empty)}. Add what was counted."
        )
    if not any(stage.fitness for stage in stages):
        if len(last) > 1:
            raise OptionError(
                "No stage is marked as fitness. Set fitness to true in those whose sum is lifetime "
                f"fitness, such as {quoted((stage.name for stage in last), last='or')}."
            )
        stages = [replace(stage, fitness=stage is last[0]) for stage in stages]
    counted = [stage.name for stage in stages if stage.fitness]
    for stage in stages:
        if stage.name == "all" or (stage.name == "fitness" and counted != ["fitness"]):
            raise OptionError(
                f"{shown(stage.name)} stands for a set of stages. Give that stage another name, "
                f"and set its column to {shown(stage.name)}."
            )
    return tuple(stages)
