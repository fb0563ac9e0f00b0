"""numpy's .npz, with an array for each column."""

import io
from zipfile import BadZipFile

import numpy as np

from ...errors import MatchingError
from ..table import Table, from_columns
from .source import Source

SUFFIXES = (".npz",)


def read(source: Source) -> Table:
    """The arrays of one dimension."""
    data = source.data
    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            columns = {name: array for name, array in arrays.items() if array.ndim == 1}
    except (BadZipFile, EOFError, OSError, TypeError, ValueError):
        raise MatchingError(f"{source.name} is not an .npz file of plain arrays") from None
    return from_columns(columns, source.name)
