"""Output files: written whole or not at all, and with users' text kept as text."""

import io
import json
import os
import re
import secrets
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from fitscape.tables.errors import OptionError
from fitscape.tables.reading import at_home
from fitscape.tables.wording import listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PAGE_ENDINGS = (".html", ".htm")
TABLE_ENDINGS = (".csv", ".xlsx", ".json")
FIGURE_ENDINGS = (".png", ".svg", ".pdf")


def check_output(path: str | os.PathLike[str], inputs: Iterable[Path]) -> str:
    """The file's ending, once it is known that the file can be written."""
    target = _check_place(path, inputs)
    if target.suffix.lower() not in PAGE_ENDINGS + TABLE_ENDINGS + FIGURE_ENDINGS:
        raise OptionError(
            f"Cannot tell what to write to {target.name!r}. End it with .html for the report, "
            f"{listed(TABLE_ENDINGS, last='or')} for the table, or "
            f"{listed(FIGURE_ENDINGS, last='or')} for the figure."
        )
    return target.suffix.lower()


def _check_place(path: str | os.PathLike[str], inputs: Iterable[Path]) -> Path:
    target = at_home(path)
    if len(target.name.encode()) > 255:
        raise OptionError("The name of the output is longer than 255 characters. Shorten it.")
    if not target.parent.is_dir():
        raise OptionError(f"There is no folder {str(target.parent)!r}. Make it first.")
    if target.is_dir():
        raise OptionError(f"{str(target)!r} is a folder. Give the name of a file.")
    if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
        raise OptionError(f"{target.name} is read-only or no ordinary file. Choose another name.")
    if any(_are_one(target, at_home(source)) for source in inputs):
        raise OptionError(
            f"{target.name} holds the data, or another input. Choose another name for the output."
        )
    return target


def _are_one(a: Path, b: Path) -> bool:
    """A checkpoint may not exist yet."""
    try:
        return a.samefile(b)
    except OSError:
        return os.path.realpath(a) == os.path.realpath(b)


def write(path: str | os.PathLike[str], content: bytes, inputs: Iterable[Path] = ()) -> Path:
    target = _check_place(path, inputs)
    real = target.resolve()
    draft = real.with_name(f".fitscape-{secrets.token_hex(6)}")
    try:
        try:
            draft.write_bytes(content)
            if real.exists():
                draft.chmod(real.stat().st_mode)
            draft.replace(real)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise OptionError(
            f"Cannot write {str(target)!r} ({error.strerror}). If another program has it open, "
            "close it there."
        ) from None
    return target


def figure_bytes(figure: "Figure", ending: str) -> bytes:
    buffer = io.BytesIO()
    # No date, so that the same result gives the same file.
    metadata = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}.get(ending)
    with warnings.catch_warnings():
        if ending == ".svg":  # its text is drawn by the viewer, which has more fonts
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
        figure.savefig(buffer, format=ending[1:], metadata=metadata)
    return buffer.getvalue()


def table_bytes(table: pd.DataFrame, notes: Sequence[str], ending: str) -> bytes:
    if ending == ".json":
        finite = table.replace([float("inf"), -float("inf")], None)
        records = finite.astype(object).where(finite.notna(), None).to_dict("records")
        return json.dumps(records, indent=1, ensure_ascii=False).encode()
    if ending == ".csv":
        inert = table.map(_inert)
        # Without the byte-order mark, Excel garbles letters outside ASCII.
        encoding = "utf-8" if inert.to_csv().isascii() else "utf-8-sig"
        return inert.to_csv(index=False, lineterminator="\n").encode(encoding)
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer, engine="xlsxwriter") as book:
        for name, frame in (("estimates", table), ("notes", pd.DataFrame({"note": notes}))):
            sheet = book.book.add_worksheet(name)
            sheet.add_write_handler(
                str, lambda s, *cell: s.write_string(*cell) if cell[2] else None
            )
            frame.to_excel(book, sheet_name=name, index=False, freeze_panes=(1, 0))
            sheet.autofit()
    return buffer.getvalue()


def _inert(cell: object) -> object:
    """A spreadsheet would run a label that starts like a formula; a lone sign or number is safe."""
    if isinstance(cell, str) and re.match(r"[=@\t\r]|[+-](?![\d.]*$)", cell):
        return "'" + cell
    return cell
