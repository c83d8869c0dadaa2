"""One stage of a life history."""

import math
from dataclasses import KW_ONLY, dataclass, fields
from numbers import Real

import numpy as np

from fitscape.engine.lives.families import Bernoulli, Count, Family, Normal
from fitscape.tables.errors import OptionError
from fitscape.tables.options import one_of, positive, whole
from fitscape.tables.wording import shown

IN_WORDS = {
    "bernoulli": "Bernoulli",
    "binomial": "binomial",
    "poisson": "Poisson",
    "truncated_poisson": "truncated Poisson",
    "negative_binomial": "negative binomial",
    "truncated_negative_binomial": "truncated negative binomial",
    "normal": "normal",
    "gaussian": "normal",
}
MOST_TRUNCATION = 50


@dataclass(frozen=True, repr=False)
class Stage:
    """Something counted or measured in a life: survived, flowered, seeds.

    If the stage before it has the value n, this one is the sum of n draws from its family.

    Parameters
    ----------
    name
        Its column in the table.
    family
        "bernoulli" (or "binomial"), "poisson", "truncated_poisson", "negative_binomial",
        "truncated_negative_binomial", or "normal" (or "gaussian").
    after
        The stage that it depends on. Without one it is a first stage.
    fitness
        Whether it counts towards lifetime fitness, which is the sum of such stages.
    size, sd
        Fix the negative binomial's size or the normal's SD. Otherwise it is estimated.
    truncation
        Each draw of a truncated family is above this; 0 by default.
    subsample
        Whether it only records how much of the stage before was sampled. Fitness is scaled back
        up through it.
    age
        For the growth rate, and for `stage_age` in a formula.
    column
        A column or an expression, such as "fruit > 0", if the name is not its column.
    """

    name: str
    family: str
    after: str | None = None
    _: KW_ONLY
    fitness: bool = False
    size: float | None = None
    sd: float | None = None
    truncation: int | None = None
    subsample: bool = False
    age: float | None = None
    column: str | None = None

    def __post_init__(self) -> None:
        for field in fields(self):
            if isinstance(value := getattr(self, field.name), np.generic):
                object.__setattr__(self, field.name, value.item())
        if isinstance(self.family, str):
            object.__setattr__(self, "family", "_".join(self.family.lower().split()))
        try:
            self._check()
        except OptionError as error:
            raise OptionError(f"Stage {shown(self.name)}: {error}") from None

    def _check(self) -> None:
        for keyword in ("name", "after", "column"):
            value = getattr(self, keyword)
            if not (
                value.strip() if isinstance(value, str) else keyword != "name" and value is None
            ):
                raise OptionError(f"{keyword} takes one name, as text, not {value!r}.")
        one_of("family", self.family, list(IN_WORDS))
        for keyword in ("fitness", "subsample"):
            if getattr(self, keyword) not in (True, False):
                raise OptionError(f"{keyword} is true or false, not {getattr(self, keyword)!r}.")
        for keyword, fits, owner in (
            ("size", self.spread == "size", "the negative binomial families"),
            ("sd", self.spread == "sd", "the normal family"),
            ("truncation", self.family.startswith("truncated"), "the truncated families"),
        ):
            if (value := getattr(self, keyword)) is None:
                continue
            if not fits:
                raise OptionError(f"{keyword} belongs to {owner}. Leave it out, or change family.")
            if keyword == "truncation":
                whole(keyword, value, 0, MOST_TRUNCATION)
            else:
                positive(keyword, value)
        if self.age is not None and not (isinstance(self.age, Real) and math.isfinite(self.age)):
            raise OptionError(f"age must be a number, not {self.age!r}.")
        if self.subsample and (self.fitness or self.after is None or not self.is_yes_or_no):
            raise OptionError(
                "a subsample is a Bernoulli stage that comes after the count it samples. Mark as "
                "fitness the stage that follows it."
            )

    @property
    def is_yes_or_no(self) -> bool:
        return self.family in ("bernoulli", "binomial")

    @property
    def least(self) -> int:
        """That one draw of a count can be."""
        return int(self.truncation or 0) + 1 if self.family.startswith("truncated") else 0

    @property
    def spread(self) -> str | None:
        """The name of its family's second parameter."""
        if self.family.endswith("negative_binomial"):
            return "size"
        return "sd" if IN_WORDS[self.family] == "normal" else None

    @property
    def is_estimated(self) -> bool:
        """Whether that parameter is."""
        return self.spread is not None and getattr(self, self.spread) is None

    def distribution(self, guess: float = 1.0) -> Family:
        """With `guess` for a size or an SD that was not given."""
        if self.spread == "sd":
            return Normal(float(self.sd or guess))
        size = float(self.size or guess) if self.spread else math.inf
        return Bernoulli() if self.is_yes_or_no else Count(size, self.least)

    @property
    def described(self) -> str:
        words = IN_WORDS[self.family]
        if self.least:
            words = f"{words} above {self.truncation}" if self.truncation else f"zero-{words}"
        if self.spread and not self.is_estimated:
            words += f", {self.spread} {getattr(self, self.spread):g}"
        return "subsample" if self.subsample else words

    def settings(self) -> dict[str, object]:
        """Those that are not the default."""
        given = ((field, getattr(self, field.name)) for field in fields(self))
        return {field.name: value for field, value in given if value != field.default}

    def __repr__(self) -> str:
        first, second, *rest = self.settings().items()
        keywords = "".join(f", {keyword}={value!r}" for keyword, value in rest)
        return f"Stage({first[1]!r}, {second[1]!r}{keywords})"
