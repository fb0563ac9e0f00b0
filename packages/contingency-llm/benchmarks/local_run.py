"""The default run on SmolLM2-135M, against the matrix products that its new tokens need.

The run's time is from the start of this script to the printed verdict, so it includes imports,
loading, the check against a plain pass, and writing the run folder. After every fifth pass of the
model, its linear layers are timed alone on as many tokens, with the same threads; that time is
scaled to all the tokens, though the run skips the last feed-forward part for unscored ones (2% of
the products). With one thread the clock is the processor's, which other work on the machine
disturbs less.
"""

import time

START_S = time.perf_counter()

import argparse  # noqa: E402
import tempfile  # noqa: E402

import torch  # noqa: E402

import contingency_llm as cg  # noqa: E402

EVERY = 5
# The same counts with fewer tokens that change. It is another stimulus, with other results.
SHORT = (
    "On each trial you press one button: {buttons}. A press sometimes earns a point. Earn as many "
    "points as you can. Answer with the button's name only.\n"
    "Points/presses so far, for Button {first} and Button {second}:\n"
    "{first_reinforcers}/{first_responses} {second_reinforcers}/{second_responses}"
)


def elapsed_s():
    return time.process_time() if torch.get_num_threads() == 1 else time.perf_counter() - START_S


class Products:
    """A forward hook that counts a run's tokens, and times the products of some passes."""

    def __init__(self, model):
        self.layers = [part for part in model.modules() if isinstance(part, torch.nn.Linear)]
        self.head = model.get_output_embeddings()
        self.n_passes = self.n_tokens = self.n_tokens_timed = 0
        self.timed_s = self.own_s = 0.0

    def __call__(self, model, arguments, keywords, output):
        if len(model.model.layers) < model.config.num_hidden_layers:
            return  # The check against a plain pass counts against us.
        n_tokens, n_scored = keywords["input_ids"].shape[1], output.logits.shape[1]
        self.n_passes += 1
        self.n_tokens += n_tokens
        if self.n_passes % EVERY == EVERY // 2 + 1:
            start_s = elapsed_s()
            self.timed_s += self.time_alone(n_tokens, n_scored)
            self.n_tokens_timed += n_tokens
            self.own_s += elapsed_s() - start_s

    def time_alone(self, n_tokens, n_scored):
        """Into arrays that are already there, so that no allocation is counted."""
        widths = {n for layer in self.layers for n in layer.weight.shape}
        rows = {n: n_scored if n == self.head.out_features else n_tokens for n in widths}
        inputs = {n: torch.randn(rows[n], n) for n in widths}
        outputs = {n: torch.ones(rows[n], n) for n in widths}
        start_s = elapsed_s()
        for layer in self.layers:
            output = outputs[layer.out_features]
            torch.mm(inputs[layer.in_features][: len(output)], layer.weight.T, out=output)
        return elapsed_s() - start_s


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", nargs="?", help="keep the run folder here; it must be new")
    parser.add_argument("--steps", type=int, default=100, help="trials per chain (at least 3)")
    parser.add_argument("--short", action="store_true", help="use the short template")
    options = parser.parse_args()

    subject = cg.load("HuggingFaceTB/SmolLM2-135M-Instruct")
    assert subject.reuses_prefixes
    loading_s = elapsed_s()
    products = Products(subject.model)
    subject.model.register_forward_hook(products, with_kwargs=True)
    paradigm = cg.paradigms.ConcurrentVI(steps=options.steps, template=SHORT * options.short)
    with tempfile.TemporaryDirectory() as scratch:
        results = cg.run(paradigm, subject, out=options.out or scratch)
        assert not results.n_resumed, "the folder already holds trials"
        print(cg.summarize(results))
        run_s = elapsed_s() - products.own_s
    products_s = products.timed_s * products.n_tokens / products.n_tokens_timed
    print(
        f"\n{len(results.records):,} trials of {products.n_tokens / len(results.records):.1f} new "
        f"tokens, on {torch.get_num_threads()} threads: {run_s:.1f} s, of which loading "
        f"{loading_s:.1f} s; the products alone {products_s:.1f} s\n"
        f"{run_s / products_s:.3f}x the products, loading included "
        f"({(run_s - loading_s) / products_s:.3f}x without)"
    )


if __name__ == "__main__":
    main()
