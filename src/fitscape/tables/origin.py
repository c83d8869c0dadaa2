"""The files behind a result."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Origin:
    name: str = ""
    """That of the data's file, if the analysis was given one."""
    files: tuple[Path, ...] = ()
    """Every file that was read, none of which an output may replace."""

    @staticmethod
    def of(file: Path | None) -> "Origin":
        return Origin(file.name, (file,)) if file else Origin()

    def joined(self, others: Iterable["Origin"]) -> "Origin":
        files = (file for origin in (self, *others) for file in origin.files)
        return Origin(self.name, tuple(dict.fromkeys(files)))

    def said(self) -> list[str]:
        """Its part of a subtitle."""
        return [f"from {self.name}"] if self.name else []
