"""The trials table of a Neurodata Without Borders file, which holds one session."""

import io

from ...errors import MatchingError
from ..column import as_text
from ..table import Table, from_columns
from .source import Source

SUFFIXES = (".nwb",)
MAGIC = b"\x89HDF\r\n\x1a\n"
LABELS = {"subject": "general/subject/subject_id", "session": "session_start_time"}


def read(source: Source) -> Table:
    """Only the trials are read, so a file may also hold recordings of any size."""
    try:
        import h5py  # type: ignore[import-untyped,import-not-found,unused-ignore]
    except ImportError:
        raise MatchingError(
            f"{source.name} needs h5py; from a clone of the repository, run: "
            'pip install "./packages/contingency-matching[nwb]"'
        ) from None
    try:
        with h5py.File(io.BytesIO(source.data) if source.path == "-" else source.path) as file:
            trials = file["intervals/trials"]
            n_trials = len(trials["id"])
            # A column with an index holds a list for each trial.
            columns = {
                name: column[:]
                for name, column in trials.items()
                if getattr(column, "shape", None) == (n_trials,)
                and not (name.endswith("_index") and name.removesuffix("_index") in trials)
                and f"{name}_index" not in trials
            }
            labels = {name: as_text(file[at][()]) for name, at in LABELS.items() if at in file}
    except (KeyError, OSError) as error:
        raise MatchingError(
            f"{source.name} is not an NWB file with a table intervals/trials ({error})"
        ) from None
    labelled = {name: [label] * n_trials for name, label in labels.items()} | columns
    return from_columns(labelled, source.name).noting("NWB: the table intervals/trials")
