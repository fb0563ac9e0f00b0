"""inputs.json: the user's stimuli and examples, so that a run can be resumed from its folder."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from ..core.paradigm import BaseParadigm
from ..core.records import as_stored
from ..core.trials import Stimulus, Trial
from ..errors import LlmError
from .folder import INPUTS
from .manifest import Json, Manifest


def inputs_of(paradigm: BaseParadigm) -> Json | None:
    """The document to store. None if there is nothing to store, or a medium has no file."""
    trials = {"stimuli": paradigm.rows, "examples": [s.trial for s in paradigm.demonstrations]}
    media = [m for each in trials.values() for t in each for m in t.stimulus.media.values()]
    if not any(trials.values()) or not all(medium.path for medium in media):
        return None
    document = {name: list(map(_with_paths, each)) for name, each in trials.items()}
    return dict(as_stored(document))


def _with_paths(trial: Trial) -> Json:
    stimulus = trial.stimulus
    paths = {kind: str(m.path.resolve()) for kind, m in stimulus.media.items() if m.path}
    return trial.describe() | {"stimulus": stimulus.describe() | paths}


def read_inputs(folder: Path, manifest: Manifest) -> dict[str, Any]:
    """The settings `stimuli` and `examples`. The first is None if the folder lacks them."""
    document = {"stimuli": [], "examples": manifest.paradigm["examples"]}
    try:
        if (folder / INPUTS).exists():
            document = json.loads((folder / INPUTS).read_bytes())
        stimuli, examples = (
            [Trial(**each | {"stimulus": Stimulus(**each["stimulus"])}) for each in document[name]]
            for name in ("stimuli", "examples")
        )
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise LlmError(f"{folder / INPUTS}: cannot read the stimuli ({error})") from None
    texts = [trial.stimulus.text for trial in examples if trial.answer is None]
    return {"stimuli": stimuli or None, "examples": texts or examples}
