"""gpt2 against minicons at its best batch size, on the same prompts and options."""

import time

import numpy as np
from minicons import scorer

import contingency_llm as cg
from contingency_llm.paradigms import ArtificialGrammar, CategoryLearning, Rows

subject, peer = cg.load("gpt2"), scorer.IncrementalLMScorer("gpt2", "cpu")
assert subject.reuses_prefixes

# Random words, so that these trials have no start in common.
generator = np.random.default_rng(0)
words = [w[1:] for w in sorted(subject.tokenizer.vocab) if w[0] == "Ġ" and w[1:].isalpha()]
rows = [{"text": " ".join(generator.choice(words, generator.integers(8, 16)))} for _ in range(100)]
CASES = {
    "cumulative category learning": (CategoryLearning(types=["IV"]), 5),
    "grammar, judgment test": (ArtificialGrammar(), 5),
    "grammar, probability test": (ArtificialGrammar(test="probability", n_participants=2), 5),
    "isolated trials": (Rows(stimuli=rows, options=["yes", "no"]), 1),
}


def timed(work, *arguments, **options):
    start = time.perf_counter()
    return work(*arguments, **options), time.perf_counter() - start


def peer_scores(pairs, batch_size):
    scores = []
    for first in range(0, len(pairs), batch_size):
        prompts, options = map(list, zip(*pairs[first : first + batch_size], strict=True))
        scores += peer.conditional_score(prompts, options, reduction=lambda x: x.sum(0).item())
    return scores


for name, (paradigm, target) in CASES.items():
    paradigm.spellings = "exact"  # As minicons scores them.
    runs = [timed(cg.run, paradigm, subject, out=False) for _ in range(2)]
    results, ours_s = min(runs, key=lambda run: run[1])
    closing = "\n" if paradigm.closed_options else ""
    pairs = [
        (prompt, option + closing)
        for record, prompt in zip(results.records, results.prompts(), strict=True)
        for option in record.options
    ]
    by_size = {
        size: timed(peer_scores, pairs, size) for size in (1, 4, 16, 64) if size < len(pairs)
    }
    size, (scores, peer_s) = min(by_size.items(), key=lambda item: item[1][1])
    gap = np.abs(np.concatenate([record.scores for record in results.records]) - scores).max()
    print(
        f"{name}: {ours_s:.2f} s against {peer_s:.2f} s (batch {size}), {peer_s / ours_s:.1f}x "
        f"(target {target}x); largest score difference {gap:.1e}"
    )
