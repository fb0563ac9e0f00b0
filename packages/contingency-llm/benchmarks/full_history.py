"""SmolLM2 with full history at 100 trials, against reading each prompt afresh."""

import time

import numpy as np
import torch

import contingency_llm as cg

subject = cg.load("HuggingFaceTB/SmolLM2-135M-Instruct")
assert subject.reuses_prefixes


def ours(**settings):
    start = time.perf_counter()
    results = cg.run(cg.paradigms.ConcurrentVI(context="full", **settings), subject, out=False)
    return results, time.perf_counter() - start


results, alone_s = ours(n_participants=1, conditions=[(0.3, 0.7)])
batched_s = ours(n_participants=1)[1] / 5

options = subject.tokenizer.convert_tokens_to_ids(["1", "2"])
start, gaps = time.perf_counter(), []
for record, prompt in zip(results.records, results.prompts(), strict=True):
    turn = [{"role": "user", "content": prompt}]
    inputs = subject.tokenizer.apply_chat_template(
        turn, add_generation_prompt=True, return_tensors="pt"
    )
    with torch.inference_mode():
        logits = subject.model(**inputs, use_cache=False, logits_to_keep=1).logits[0, -1]
    gaps.append(abs(logits[options].softmax(-1).numpy() - np.exp(record.shaped)).max())
plain_s = time.perf_counter() - start

print(f"re-reading: {plain_s:.1f} s a chain; largest difference in probability {max(gaps):.1e}")
print(f"one chain: {alone_s:.1f} s, {plain_s / alone_s:.1f}x (target 10x)")
print(f"five chains together: {batched_s:.1f} s each, {plain_s / batched_s:.1f}x")
