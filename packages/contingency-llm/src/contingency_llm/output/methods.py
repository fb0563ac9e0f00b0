"""A methods paragraph, from what a run folder holds."""

from __future__ import annotations

from ..analysis.summary import Summary

_CONTEXTS = {
    "isolated": "no earlier trials",
    "totals": "the trial number and its responses and reinforcers so far on each button",
    "cumulative": "all earlier trials",
    "window": "the last {} trials",
}


def methods(summary: Summary) -> str:
    """What holds for any run, then the summary's own sentences."""
    results = summary.results
    manifest, settings = results.manifest, results.paradigm
    subject, serving = manifest.subject, manifest.serving or {}
    sittings = manifest.sittings
    answered = (
        f" (served as {', '.join(results.answering_models)})" if results.answering_models else ""
    )
    days = " to ".join(sorted({sittings[0]["started"][:10], sittings[-1]["started"][:10]}))
    versions = " and ".join(sorted({each["versions"]["contingency_llm"] for each in sittings}))
    sentences = [
        f"{subject['name']}{answered} was tested on {days} with contingency-llm {versions} (seed "
        f"{settings['seed']}), as {manifest.n_participants} virtual participant(s)."
    ]
    if results.stopped:
        sentences.append(f"The estimates use the {len(results.finished)} who finished.")
    if subject.get("kind") in ("simulated", "exemplar", "bayesian"):
        own = ", ".join(f"{k} {v}" for k, v in subject.items() if k not in ("name", "kind") and v)
        sentences.append(f"The subject was the {subject['kind']} learner ({own}).")
    policy, _, k = settings["context"].partition(":")
    if any(record.prompt_new for record in results.stored):
        sentences.append(f"On each trial the subject was shown {_CONTEXTS[policy].format(k)}.")
    if "scored" in results.answer_mode and subject.get("decision", "average") == "average":
        temperature, top_k = settings["temperature"], settings["top_k"] or "off"
        sentences.append(
            "Choices were drawn from the subject's probabilities over the options "
            f"(temperature {temperature:g}, top-k {top_k}, top-p {settings['top_p']:g})."
        )
    if "sampled" in results.answer_mode:
        n_sampled = sum(not record.scores for record in results.stored)
        sentences.append(f"On {n_sampled:,} trials the choice was read from one sampled reply.")
    if "thinking" in subject:
        unsent = ("thinks_by_default", "prefill", "scoring", "frame")
        sent = ", ".join(f"{k} {v}" for k, v in serving.items() if k not in unsent)
        sentences.append(
            f"Thinking was {subject['thinking'] or 'left at the default'}; the request's settings "
            f"were: {sent or 'none'}."
        )
    sentences.append(
        f"Of {len(results.stored):,} trials, {results.misses.total():,} had no usable answer and "
        "were left out of the estimates."
    )
    return " ".join([*sentences, *summary.methods])
