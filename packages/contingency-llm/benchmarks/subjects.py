"""Dry runs and the subjects that need no model, at a usual size and at ten times that.

Times are of the processor. With a full history, ten times the trials make a hundred times the text.
"""

import time

import contingency_llm as cg
from contingency_llm.paradigms import ArtificialGrammar, CategoryLearning, ConcurrentVI


class Wordy(cg.BaseLLMClient):
    def reply(self, prompt):
        return "Given the points so far, I press **Button 2**."


def dry_run(model, context):
    return lambda size: cg.plan_run(
        ConcurrentVI(steps=100 * size, context=context), cg.load(model), out=False
    )


def categories(model):
    return lambda size: cg.run(CategoryLearning(blocks=8 * size), cg.load(model), out=False)


def grammar(model):
    return lambda size: cg.run(
        ArtificialGrammar(n_participants=4 * size), cg.load(model), out=False
    )


CASES = {
    "dry run, Claude, totals": dry_run("claude-haiku-4-5", "totals"),
    "dry run, Claude, full history": dry_run("claude-haiku-4-5", "full"),
    "dry run, OpenAI, window of 20": dry_run("openai:gpt-4.1", "window:20"),
    "a client that answers in words": lambda size: cg.run(
        ConcurrentVI(steps=100 * size), Wordy(), out=False
    ),
    "exemplar learner, categories": categories("exemplar"),
    "Bayesian learner, categories": categories("bayesian"),
    "exemplar learner, grammar": grammar("exemplar:criterion=1"),
    "Bayesian learner, grammar": grammar("bayesian"),
}

for name, work in CASES.items():
    work(1)  # Imports.
    times_s = []
    for size in (1, 10):
        start_s = time.process_time()
        work(size)
        times_s.append(time.process_time() - start_s)
    print(f"{name}: {times_s[0]:.3f} s; ten times the size, {times_s[1]:.2f} s", flush=True)
