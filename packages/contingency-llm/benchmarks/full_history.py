"""SmolLM2 with full history at 100 trials, against reading each prompt afresh.

Every tenth prompt is read afresh, as soon as it has been answered. Times are of the processor.
"""

import time

import numpy as np
import torch

import contingency_llm as cg

EVERY = 10
subject = cg.load("HuggingFaceTB/SmolLM2-135M-Instruct")
assert subject.reuses_prefixes
buttons = subject.tokenizer.convert_tokens_to_ids(["1", "2"])
respond, plain_s, gaps = subject.respond, [], []


def respond_and_compare(queries):
    (answer,), (query,) = respond(queries), queries
    if query.number % EVERY == EVERY // 2:
        start_s = time.process_time()
        inputs = subject.tokenizer(subject._text(query.prompt, query), return_tensors="pt")
        with torch.inference_mode():
            logits = subject.model(**inputs, use_cache=False, logits_to_keep=1).logits[0, -1]
        ours = torch.tensor(answer.log_probabilities).softmax(-1)
        gaps.append((logits[buttons].softmax(-1) - ours).abs().max().item())
        plain_s.append(time.process_time() - start_s)
    return [answer]


subject.respond = respond_and_compare
for chat_turns in (False, True):
    plain_s.clear()
    one_chain = {"n_participants": 1, "conditions": [(0.3, 0.7)]}
    paradigm = cg.paradigms.ConcurrentVI(context="full", chat_turns=chat_turns, **one_chain)
    start_s = time.process_time()
    results = cg.run(paradigm, subject, out=False)
    ours_s, afresh_s = time.process_time() - start_s - sum(plain_s), EVERY * sum(plain_s)
    print(
        f"{'turns' if chat_turns else 'text'}: {ours_s:.1f} s against {afresh_s:.0f} s, "
        f"{afresh_s / ours_s:.1f}x; options hold {results.option_mass:.1%}; "
        f"largest difference in probability {np.max(gaps):.1e}"
    )
