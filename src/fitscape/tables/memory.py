"""Refusing, before the work starts, what would not fit in memory."""

import numpy as np

from fitscape.tables.errors import DataError


def check_memory(numbers: float, what: str, remedy: str) -> None:
    """Asks the system for the room, which costs nothing while it is left untouched."""
    try:
        np.empty(int(numbers))
    except MemoryError:
        raise DataError(
            f"{what} needs about {8 * numbers / 1e9:.1f} GB of memory, which is more than this "
            f"computer will give. {remedy}"
        ) from None
