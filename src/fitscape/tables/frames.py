"""Tables that already have typed columns: data frames, Parquet files and R files."""

import warnings
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from fitscape.tables.errors import DataError
from fitscape.tables.header import column_name
from fitscape.tables.table import Table
from fitscape.tables.wording import listed, quoted, shown

# A table's attrs end up in the Parquet files that users publish, so they hold no path, only a key.
_READ_FROM = "fitscape_file"
_FILES: dict[str, Path] = {}


def from_frame(data: object, file: Path | None = None) -> Table:
    frame = _to_pandas(data)
    if frame.columns.nlevels > 1:
        raise DataError("The table has several rows of column names. Give each column one name.")
    index = frame.index
    rows = np.arange(len(frame))
    # After filtering, pandas's default index still tells where a row stood in the spreadsheet.
    original = index.dtype.kind == "i" and index.name is None and index.is_unique
    numbers = (index.to_numpy(np.intp) if original else rows) + 2
    if any(name is not None and name not in frame.columns for name in index.names):
        frame = frame.reset_index(allow_duplicates=True).set_axis(index)
    simulated, files = bool(frame.attrs.get("simulated")), read_from(frame)
    if frame.attrs:
        frame = pd.DataFrame(frame)  # pandas would copy them for every column that is read
    names = tuple(map(column_name, frame.columns))
    return Table(names, frame, numbers, rows, file, simulated=simulated, read_from=files)


def note_file(frame: pd.DataFrame, file: Path) -> None:
    frame.attrs[_READ_FROM] = key = uuid4().hex
    _FILES[key] = file


def read_from(frame: pd.DataFrame) -> tuple[Path, ...]:
    """The file that `read_table` noted, which pandas remembers through most changes."""
    return (file,) if (file := _FILES.get(str(frame.attrs.get(_READ_FROM)))) else ()


def _to_pandas(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, Mapping | pd.Series) and len(data):
        lengths = {len(value) for _, value in data.items() if is_list_like(value)}
        if not lengths:
            return pd.DataFrame([dict(data.items())])
        if len(lengths) > 1:
            raise DataError(
                f"The columns have {listed(sorted(lengths))} values. Give each as many."
            )
    try:
        if not isinstance(data, Mapping):
            import narwhals

            frame = narwhals.from_native(data, eager_only=True)
            arrays = {name: frame[name].to_numpy() for name in frame.columns}
            data = {
                name: array if array.ndim == 1 else list(array) for name, array in arrays.items()
            }
        return pd.DataFrame(data)
    except (TypeError, ValueError):
        raise DataError(
            "The data must be the path of a file, or a pandas, Polars or Arrow table with a row "
            f"for each individual. This {type(data).__name__} is none of them."
        ) from None


def _optional(module: str, extra: str, path: Path) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise DataError(
            f"Reading {path.name} needs the package {module}, which comes with fitscape's extra "
            f"[{extra}]. Install it with: pip install {module}"
        ) from None


def read_parquet(path: Path) -> Table:
    arrow = _optional("pyarrow", "parquet", path)
    try:
        return from_frame(pd.read_parquet(path), path)
    except arrow.ArrowException as error:
        raise DataError(f"{path.name} is not a Parquet file ({error}). Save it again.") from None


def read_r(path: Path, sheet: str | None) -> Table:
    rdata = _optional("rdata", "r", path)
    try:
        with warnings.catch_warnings():
            # It warns of every R class that it does not know, such as a tibble's.
            warnings.simplefilter("ignore", UserWarning)
            found = rdata.read_rds(path) if path.suffix.lower() == ".rds" else rdata.read_rda(path)
    except Exception as error:  # the parser has no error class of its own
        raise DataError(
            f"{path.name} cannot be read as an R file ({error}). Save the table with write.csv()."
        ) from None
    objects = found if isinstance(found, Mapping) else {path.stem: found}
    frames = {str(name): v for name, v in objects.items() if isinstance(v, pd.DataFrame)}
    if sheet is None and len(frames) == 1:
        sheet = next(iter(frames))
    if sheet not in frames:
        asked = "" if sheet is None else f", not {shown(sheet)}"
        raise DataError(
            f"{path.name} holds {quoted(frames) or 'no data frame'}{asked}. Choose a data frame "
            "with read_table(..., sheet=) or --sheet."
        )
    return from_frame(frames[sheet].reset_index(drop=True), path)
