"""The life-history file: TOML, with a [[stage]] table for each stage."""

import json
import re
import tomllib
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any

from fitscape.models.life.stage import Stage
from fitscape.tables.errors import DataError, OptionError
from fitscape.tables.reading import existing
from fitscape.tables.text_files import decoded
from fitscape.tables.wording import did_you_mean, quoted, shown

FORMAT = 1
_MOST_BYTES = 1_000_000


def read_life(path: Path) -> tuple[list[Stage], Any]:
    """The stages and the root."""
    try:
        if (path := existing(path)).stat().st_size > _MOST_BYTES:
            raise DataError(f"{path.name} is too large for a life history. Is it the data?")
        text = decoded(path).decode()
    except OSError as error:
        raise DataError(
            f"The life history {path.name} cannot be opened ({error.strerror}). If another program "
            "has it open, close it there."
        ) from None
    try:
        content = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        at = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(at[1]) - 1 if at else -1]
        raise DataError(
            f"The life history {path.name} is not valid TOML: {error}, in {shown(line)}. Start "
            'each stage with [[stage]], put names in straight quotes ("fruit"), use plain spaces '
            "and decimal points, and write true in small letters."
        ) from None
    if str(content.get("format", FORMAT)) != str(FORMAT):
        raise DataError(
            f"{path.name} is in format {shown(content['format'])}, and this fitscape reads format "
            f"{FORMAT}. Upgrade fitscape."
        )
    _check_keys(content, ["format", "root", "stage"], path.name)
    tables = content.get("stage")
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise DataError(
            f"{path.name} has no stages. Start each with [[stage]], in double brackets."
        )
    stages = []
    for number, table in enumerate(tables, 1):
        place = f"Stage {number} of {path.name}"
        if "root" in table:
            raise DataError(f"{place} has a root. Move that line above the first [[stage]].")
        _check_keys(table, [field.name for field in fields(Stage)], place)
        if absent := [key for key in ("name", "family") if key not in table]:
            raise DataError(f"{place} has no {absent[0]}. Each stage needs a name and a family.")
        try:
            stages.append(Stage(**table))
        except OptionError as error:
            raise DataError(f"In {path.name}: {error}") from None
    return stages, content.get("root")


def _check_keys(table: dict[str, Any], known: list[str], place: str) -> None:
    for key in table:
        if key not in known:
            advice = did_you_mean(key, known) or f" The settings are {quoted(known, most=12)}."
            raise DataError(f"{place} has the unknown setting {shown(key)}.{advice}")


def written(stages: Iterable[Stage], root: float | str) -> str:
    def lines(settings: dict[str, object]) -> str:
        # These values are spelt alike in JSON and TOML.
        return "".join(f"{k} = {json.dumps(v, ensure_ascii=False)}\n" for k, v in settings.items())

    top = lines({"format": FORMAT} | ({} if root == 1 else {"root": root}))
    return top + "".join(f"\n[[stage]]\n{lines(stage.settings())}" for stage in stages)
