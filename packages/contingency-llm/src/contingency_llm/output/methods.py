"""The methods, from what the run folders hold. Each sentence follows from the run."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from ..analysis import factors
from ..analysis.results import Results
from ..analysis.summary import Summary
from ..analysis.tables import Table, counted
from ..paradigms.stored import built_in_class

_LEARNERS = {
    "simulated": "a simulated learner",
    "exemplar": "an exemplar learner (Nosofsky, 1986)",
    "bayesian": "a Bayesian learner",
}
_LANGUAGES = {"en": "English", "ja": "Japanese"}
# What a run stores beside the fields of its requests.
_NOT_SENT = ("thinks_by_default", "prefill", "scoring", "frame")
_LONGEST_SETTING = 2000


def _quoted(text: str) -> str:
    """Exactly, with line breaks as \\n."""
    return json.dumps(text, ensure_ascii=False)


def _listed(values: dict[str, Any]) -> str:
    return ", ".join(f"{name} {value}" for name, value in values.items() if value is not None)


def sentences(summary: Summary) -> list[str]:
    """Who was tested, how they were asked, the summary's own sentences, and the misses."""
    results = summary.results
    asking = _prompt(results) if any(r.prompt_new is not None for r in results.stored) else ()
    return [
        *_subject(results),
        *_participants(results),
        *asking,
        *_answers(results),
        *summary.methods,
        _software(results),
    ]


def _subject(results: Results) -> Iterator[str]:
    manifest = results.manifest
    subject, serving = manifest.subject, manifest.serving or {}
    served = ", ".join(results.answering_models)
    days = " to ".join(sorted({manifest.sittings[end]["started"][:10] for end in (0, -1)}))
    yield f"{subject['name']}{f' (served as {served})' if served else ''} was tested on {days}."
    own = {name: value for name, value in subject.items() if name not in ("name", "kind")}
    if subject.get("kind") in _LEARNERS:
        yield f"It was {_LEARNERS[subject['kind']]}, with {_listed(own)}."
    elif "thinking" in subject:
        sent = _listed({name: value for name, value in serving.items() if name not in _NOT_SENT})
        effort = f", at {subject['effort']} effort" if subject.get("effort") else ""
        yield f"Thinking was {subject['thinking'] or 'left at the default'}{effort}."
        yield f"Each request set {sent}." if sent else "No request set any option."
    elif subject.get("kind") == "neural":
        if subject.get("weights"):
            yield f"Its weights had the revision or hash {subject['weights']}."
        if dtype := serving.get("dtype", subject.get("dtype")):
            device = f" on {serving['device']}" if "device" in serving else ""
            precision = "the precision of its files" if dtype == "auto" else dtype
            yield f"The model ran in {precision}{device}."
        if manifest.learning == "weights":
            training = _listed({name: own.get(name) for name in ("learning_rate", "train_steps")})
            yield f"It learned in its weights, with {training}."
    elif own:
        yield f"Its settings were {_listed(own)}."


def _software(results: Results) -> str:
    libraries = ("contingency_llm", "transformers", "torch")
    versions = dict.fromkeys(
        f"{name.replace('_', '-')} {sitting['versions'][name]}"
        for name in libraries
        for sitting in results.manifest.sittings
        if name in sitting["versions"]
    )
    return f"The software was {', '.join(versions)}."


def _participants(results: Results) -> Iterator[str]:
    yield f"The experiment's random draws followed from seed {results.paradigm['seed']}."
    planned = counted(results.manifest.n_participants, "virtual participant")
    if not results.stopped:
        yield f"The subject took part as {planned}."
    elif results.finished:
        yield f"Of {planned} planned, {len(results.finished)} finished; only they were analyzed."
    else:
        yield f"Of {planned} planned, none finished, and nothing was estimated."


def _prompt(results: Results) -> Iterator[str]:
    settings, serving = results.paradigm, results.manifest.serving or {}
    if settings.get("system_prompt"):
        yield f"The system prompt was {_quoted(settings['system_prompt'])}."
    frame = serving.get("frame")
    if frame and frame["chat"]:
        around = (_quoted(frame[place]) for place in ("start", "before_answer"))
        yield "The model's chat template put {} before the prompt and {} after it.".format(*around)
    elif frame or results.manifest.subject.get("chat") is False:
        yield "The prompt was given as plain text, with no chat template."
    elif results.manifest.subject.get("chat"):
        yield "The prompt went through the model's chat template, which may add a system turn."
    if personas := settings["personas"]:
        dealt = "; ".join(map(_quoted, personas))
        yield f"Each prompt began with a persona, dealt to the participants in turn: {dealt}."
    if settings["instructions"]:
        yield f"The instructions {_quoted(settings['instructions'])} came before every prompt."
    if settings["examples"]:
        yield f"The prompt held {counted(len(settings['examples']), 'example')}."
    # A paradigm's own code may build its prompt in any way, which only the stored prompts show.
    is_own = "paradigm" in results.manifest.own_code
    if is_own:
        yield f"The paradigm was the authors' own, with the context set to {settings['context']}."
    else:
        yield from _template(results)
    prefills = list(dict.fromkeys(r.prefill for r in results.records if r.prefill))
    if prefills:
        like = "" if len(prefills) == 1 else "words such as "
        yield f"The answer was begun for the model with {like}{_quoted(prefills[-1])}."


def _template(results: Results) -> Iterator[str]:
    settings, paradigm = results.paradigm, built_in_class(results.manifest)
    template = "\n".join(filter(None, [settings["template"], settings["cue"]]))
    if template != "{text}":
        yield f"The prompt's template was {_quoted(template)}."
    if settings.get("language") in _LANGUAGES:
        yield f"The words that the software supplied were in {_LANGUAGES[settings['language']]}."
    policy, _, n_shown = settings["context"].partition(":")
    if policy == "isolated" or results.manifest.learning == "weights":
        yield "No prompt showed an earlier trial."
    elif policy != "totals":  # What totals show is for the paradigm to say.
        earlier = f"the last {counted(int(n_shown), 'trial')}" if n_shown else "all earlier trials"
        spans = settings.get("context_spans_blocks", paradigm.context_spans_blocks)
        has_blocks = not spans and len({record.block for record in results.stored}) > 1
        form = "turns of a chat" if settings.get("chat_turns") else "lines of one message"
        span = "block" if has_blocks else "session"
        yield f"Each prompt showed {earlier} of its {span}, as {form}."


def _answers(results: Results) -> Iterator[str]:
    settings, mode = results.paradigm, results.answer_mode
    is_drawn = results.manifest.subject.get("decision", "average") == "average"
    if "scored" in mode and is_drawn and not settings.get("follow"):  # Then the animal chose.
        yield (
            "Choices were drawn from the subject's probabilities over the options (temperature "
            f"{settings['temperature']:g}, top-k {settings['top_k'] or 'off'}, "
            f"top-p {settings['top_p']:g})."
        )
    if (mass := results.option_mass) is not None:
        if settings.get("spellings") == "summed":
            yield "An option's probability was summed over its letter cases and spacings."
        yield f"On average the options held {mass:.1%} of the probability."
    if mode == "sampled":
        yield "Each answer was read from one reply."
    elif "sampled" in mode:
        n_sampled = sum(not (record.scores or record.miss) for record in results.stored)
        yield f"On {counted(n_sampled, 'trial')} the answer was read from one reply instead."
    if misses := results.misses:
        kinds = ", ".join(f"{n:,} {kind.replace('_', ' ')}" for kind, n in misses.most_common())
        yield (
            f"Of {counted(len(results.stored), 'trial')}, {misses.total():,} had no usable answer "
            f"({kinds}) and counted as no response."
        )
    elif results.stored:
        yield "Every trial had a usable answer."


def paragraphs(summaries: Sequence[Summary]) -> list[tuple[str, str]]:
    """The methods of all runs, as (whom it is about, text), with each sentence said once."""
    if len(summaries) == 1:
        return [("", " ".join(sentences(summaries[0])))]
    said_of: dict[str, set[int]] = defaultdict(set)
    own_sentences = list(map(sentences, summaries))
    for index, said in enumerate(own_sentences):
        for sentence in said:
            said_of[sentence].add(index)
    levels = list(map(factors.levels_of, summaries))
    groups = {frozenset(range(len(summaries))): "All subjects"}
    crossed = factors.factors_of(summaries)
    for factor, names in crossed.items():
        for name in names:
            members = frozenset(i for i, each in enumerate(levels) if each.get(factor) == name)
            groups.setdefault(members, name if factor == factors.MODEL else f"With {factor} {name}")
    texts: dict[str, list[str]] = {heading: [] for heading in groups.values()}
    for summary, said in zip(summaries, own_sentences, strict=True):  # Each in its own order.
        for sentence in said:
            heading = groups.get(frozenset(said_of[sentence]), summary.results.label)
            if sentence not in texts.setdefault(heading, []):
                texts[heading].append(sentence)
    models = {name: texts.pop(name) for name in crossed[factors.MODEL] if name in texts}
    in_order = {"Design": _design(summaries), **models, **texts}
    return [
        ("" if said[0].startswith(f"{heading} ") else heading, " ".join(said))
        for heading, said in in_order.items()
        if said
    ]


def _design(summaries: Sequence[Summary]) -> list[str]:
    crossed = factors.factors_of(summaries)
    if len(crossed) == 1:
        return []
    named = " by ".join(f"{factor} ({'; '.join(levels)})" for factor, levels in crossed.items())
    return [
        f"There were {len(summaries)} cells: {named}.",
        "A factor's effect is the difference from its first level, averaged over the pairs of "
        "cells that differ in that factor alone.",
        "Pairs with one seed share their random draws, so their intervals were averaged, which "
        "allows for any correlation between them.",
        "Intervals are not corrected for the number of factors and levels.",
    ]


def settings_table(results: Results) -> Table:
    """Every setting of the paradigm that has a value."""
    rows = []
    for name, value in results.paradigm.items():
        if value not in (None, "", []):
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            is_long = len(text) > _LONGEST_SETTING
            rows.append([name, f"{text[:200]}… (the rest is in run.json)" if is_long else text])
    return Table("", ["setting", "value"], rows)
