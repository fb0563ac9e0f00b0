"""Where each cell of a study is stored."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import count
from pathlib import Path

from ..engine.identity import Identity
from ..engine.progress import tell
from ..errors import LlmError
from ..store.folder import MANIFEST, RunFolder, folder_name, has_trials, read_manifest, trials_bytes
from .crossing import StudyCell


def cell_folders(
    out: Path, cells: Sequence[StudyCell], identities: Sequence[Identity]
) -> list[Path]:
    """OUT/LEVELS/MODEL, or whichever folder of `out` already holds that very run.

    So nothing is bought again when a level is renamed, or a fixed setting becomes a factor.
    """
    if (out / MANIFEST).exists():
        raise LlmError(f"{out} is one subject's run folder; name another folder for the study")
    files = [*out.glob(f"*/{MANIFEST}"), *out.glob(f"*/*/{MANIFEST}")]
    stored = {file.parent: read_manifest(file.parent) for file in files if has_trials(file.parent)}
    usual = [
        next(_names(out, cell.levels, each)) for cell, each in zip(cells, identities, strict=True)
    ]

    folders: dict[int, Path] = {}

    def claim(index: int, candidates: Sequence[Path]) -> None:
        for path in candidates:
            is_free = index not in folders and path in stored and path.name == usual[index].name
            if is_free and not identities[index].changes_from(stored[path]):
                folders[index] = path
                del stored[path]

    # A cell's own folder goes first, since cells may differ in no more than their participants.
    for index, path in enumerate(usual):
        claim(index, [path])
    # Of the rest, the cell with the most participants gets the fullest folder.
    fullest = sorted(sorted(stored), key=trials_bytes, reverse=True)
    for index in sorted(range(len(cells)), key=lambda i: -cells[i].paradigm.n_participants):
        claim(index, fullest)

    taken = {str(path).casefold() for path in folders.values()}  # Some disks ignore letter case.
    for index, (cell, identity) in enumerate(zip(cells, identities, strict=True)):
        if index in folders:
            continue
        names = _names(out, cell.levels, identity)
        path = folders[index] = next(each for each in names if str(each).casefold() not in taken)
        taken.add(str(path).casefold())
        if path in stored:
            raise LlmError(
                f"{path} holds a run with other settings: "
                f"{'; '.join(identity.changes_from(stored[path]))}. Change that back, give the "
                "level a new name, or name another folder with --out"
            )
    return [folders[index] for index in range(len(cells))]


def lower_participants(path: Path, n_participants: int) -> None:
    """Store a lowered number, so that `resume` buys no more, and `export` counts no more."""
    if not has_trials(path) or read_manifest(path).n_participants <= n_participants:
        return
    with closing(RunFolder(path)) as folder:
        assert folder.manifest
        folder.manifest.n_participants = n_participants
        folder.write(MANIFEST, folder.manifest.to_json())
    tell(f"{path}: participants after the first {n_participants} are kept, and left out.")


def _names(out: Path, levels: Mapping[str, str], identity: Identity) -> Iterator[Path]:
    """The folders that a cell may have, the usual one first."""
    model = folder_name(identity.manifest.subject["name"])
    parent = "_".join(folder_name(f"{factor}-{level}") for factor, level in levels.items())
    parent = folder_name(parent) if parent else ""
    yield out / parent / model
    for number in count(2):
        yield out / f"{parent}-{number}".lstrip("-") / model
