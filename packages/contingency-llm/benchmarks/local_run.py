"""The default run on SmolLM2, against the matrix products that its new tokens need.

After each pass of the model its linear layers are timed alone, on as many tokens. Times are of
the processor, so other work on the machine matters little. An argument sets the steps.
"""

import sys
import time

import torch

import contingency_llm as cg

SHORT = (
    "On each trial you press one button: {buttons}. A press sometimes earns a point. Earn as many "
    "points as you can. Answer with the button's name only.\nPoints/presses so far:\n"
    "Button {first}: {first_reinforcers}/{first_responses}\n"
    "Button {second}: {second_reinforcers}/{second_responses}"
)
steps = int(sys.argv[1]) if sys.argv[1:] else 100
subject = cg.load("HuggingFaceTB/SmolLM2-135M-Instruct")
assert subject.reuses_prefixes
print(f"start-up and loading: {time.process_time():.1f} s")
layers = [part for part in subject.model.modules() if isinstance(part, torch.nn.Linear)]
head = subject.model.get_output_embeddings()
passes = []  # Tokens, seconds for the products, seconds for this hook.


def time_products(model, arguments, keywords, output):
    if len(model.model.layers) < model.config.num_hidden_layers:
        return  # The check against a plain pass counts against us.
    start_s, n_tokens = time.process_time(), keywords["input_ids"].shape[1]
    states = {n: torch.randn(n_tokens, n) for n in {layer.in_features for layer in layers}}
    products_start_s = time.process_time()
    for layer in layers:
        layer(states[layer.in_features][: output.logits.shape[1] if layer is head else None])
    end_s = time.process_time()
    passes.append((n_tokens, end_s - products_start_s, end_s - start_s))


subject.model.register_forward_hook(time_products, with_kwargs=True)
for name, template in (("default prompt", ""), ("short prompt", SHORT)):
    passes.clear()
    start_s = time.process_time()
    results = cg.run(cg.paradigms.ConcurrentVI(steps=steps, template=template), subject, out=False)
    n_tokens, products_s, hooks_s = map(sum, zip(*passes, strict=True))
    run_s = time.process_time() - start_s - hooks_s
    print(
        f"{name}: {n_tokens / len(results.records):.1f} new tokens a trial; {run_s:.1f} s, "
        f"{run_s / products_s:.2f}x the products (target 1.3x); "
        f"options hold {results.option_mass:.1%}"
    )
