"""numpy's .npz, with an array for each column."""

import io
import zlib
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
            # MATLAB keeps every vector as a matrix of one row or one column.
            columns = {
                name: a.ravel() for name, a in arrays.items() if a.size > 1 and a.size in a.shape
            }
    except (BadZipFile, EOFError, OSError, TypeError, ValueError, zlib.error):
        raise MatchingError(f"{source.name} is not an .npz file of plain arrays") from None
    return from_columns(columns, source.name)
