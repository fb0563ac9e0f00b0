"""run.json: its typed fields, and the one place where older formats are brought up to date."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from ..core.records import Record
from ..core.usage import NOTHING_USED, Usage

FORMAT, FORMAT_VERSION = "contingency-llm-run", 2

Json = dict[str, Any]


@dataclass
class Manifest:
    """All that a run folder says about its run, apart from the trials.

    Attributes:
        paradigm: The paradigm's `name` and settings. Stimuli and media appear as hashes.
        subject: The subject's `name` and settings.
        learning: How the subject learned.
        record: The names of the arrays recorded on each trial.
        address: The server, if there was one.
        price: The price per million tokens, in and out.
        built_on: The built-in paradigm that this one is, or derives from.
        own_code: Which of "paradigm", "summary" and "subject" are the user's own code.
        n_participants: How many the design has.
        finished: For each participant who reached the end, their number of trials.
        identical_participants: Whether some participants saw the very same prompts.
        effects: The declared effects.
        notes: Doubts about the design.
        serving: How the subject settled that it would be asked.
        setup_usage: What the calls before the first trial used.
        n_lost: Calls that may have been billed, and gave no trial.
        n_in_flight: The most calls that may be under way. After a crash they count as lost.
        sittings: For each start, its time and the versions of the libraries.
        stopped: Why the latest start ended early.
    """

    paradigm: Json
    subject: Json
    learning: str
    record: list[str]
    address: str | None = None
    price: list[float] | None = None
    built_on: str = "Paradigm"
    own_code: list[str] = field(default_factory=list)
    n_participants: int = 0
    finished: dict[int, int] = field(default_factory=dict)
    identical_participants: bool = False
    effects: list[Json] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    serving: Json | None = None
    setup_usage: Usage = NOTHING_USED
    n_lost: int = 0
    n_in_flight: int = 0
    sittings: list[Json] = field(default_factory=list)
    stopped: str | None = None

    def to_json(self) -> Json:
        """The document to write."""
        header = {"format": FORMAT, "format_version": FORMAT_VERSION}
        return header | vars(self) | {"setup_usage": self.setup_usage._asdict()}

    @classmethod
    def from_json(cls, document: Json) -> Manifest:
        """Read an up-to-date document. Keys that a later release added are passed over."""
        known = {each.name for each in fields(cls)}
        manifest = cls(**{key: value for key, value in document.items() if key in known})
        manifest.setup_usage = Usage.from_json(document["setup_usage"])
        manifest.finished = {int(key): int(n) for key, n in document["finished"].items()}
        if type(document["n_participants"]) is not int:
            raise ValueError("n_participants is not a whole number")
        for name in ("record", "own_code", "effects", "notes", "sittings"):
            if not isinstance(getattr(manifest, name), list):
                raise ValueError(f"{name} is not a list")
        if "name" not in manifest.paradigm or "name" not in manifest.subject:
            raise ValueError("its paradigm or subject has no name")
        return manifest


def upgrade(document: Json, records: Sequence[Record]) -> Json:
    """A run.json of any released format, as the current format has it."""
    if document["format_version"] == 1:
        document = _from_format_1(document, records)
    return document


def _from_format_1(document: Json, records: Sequence[Record]) -> Json:
    paradigm, origin = document["paradigm"], document["origin"]
    if not origin["paradigm"]:
        built_on = paradigm["name"]
    elif {"steps", "labels", "language", "condition_names"} <= paradigm.keys():
        built_on = "TimedSchedules" if "dsl" in paradigm else "ConcurrentVI"
    else:
        built_on = "Paradigm"

    # Format 1 did not say how long a participant's run is, so that is worked out from the design.
    n_stored = Counter(record.participant for record in records)
    length = _length_in_format_1(built_on, paradigm)
    if length and document["stopped"]:
        finished = {participant: n for participant, n in n_stored.items() if n == length}
    elif document["stopped"]:
        finished = {}
    elif origin["paradigm"] and not length:  # Its length may differ between participants.
        finished = dict(n_stored)
    else:
        length = length or max(n_stored.values(), default=1)
        finished = dict.fromkeys(range(document["n_participants"]), length)
    return document | {
        "format_version": 2,
        "address": origin["address"],
        "built_on": built_on,
        "own_code": [part for part in ("paradigm", "subject") if origin[part]],
        "finished": finished,
    }


def _length_in_format_1(built_on: str, settings: Json) -> int | None:
    if built_on in ("ConcurrentVI", "TimedSchedules"):
        return int(len(settings["condition_names"]) * settings["steps"])
    if built_on == "CategoryLearning" and not settings["stimuli"]:
        return int(len(settings["types"]) * settings["blocks"] * settings["repeats"] * 8)
    if built_on == "ArtificialGrammar" and not settings["stimuli"]:
        return int(settings["n_test"] * (2 if settings["test"] == "judgment" else 1))
    return None


def differences(then: Mapping[str, Any], now: Mapping[str, Any], form: str) -> Iterator[str]:
    """A phrase for each key whose values differ. `form` places the key and the two values."""
    for key in {**then, **now}:
        values = then.get(key), now.get(key)
        if values[0] != values[1]:
            shown = ["unset" if value is None else repr(value) for value in values]
            yield form.format(key, *shown) if max(map(len, shown)) <= 80 else f"{key} not the same"
