"""20 chains of 100 calls against one chain, through each SDK, at 100 ms a call."""

import multiprocessing
import sys
import tempfile
from pathlib import Path

import contingency_llm as cg

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from loopback import Server, completion, fixed_answer, prompt_of

DELAY_S = 0.1


def counting_tokens(body):
    """A fixed count would look like a server that cuts prompts."""
    prompt = prompt_of(body)
    if "claude" not in body["model"]:
        return completion(fixed_answer(prompt), prompt_tokens=len(prompt) // 3)
    return None


def serve(pipe):
    with Server(delay_s=DELAY_S) as server:
        server.script = counting_tokens
        pipe.send(server.url)
        while n_calls := pipe.recv():
            times_s = server.times_s[-n_calls:]
            pipe.send(times_s[-1] + DELAY_S - times_s[0])


def main():
    pipe, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(theirs,), daemon=True).start()
    url = pipe.recv()

    def span_s(models, max_cost=None, **settings):
        with tempfile.TemporaryDirectory() as folder:
            subjects = [cg.load(model, base_url=f"{url}/v1", price=(1, 5)) for model in models]
            paradigm = cg.paradigms.ConcurrentVI(**settings)
            runs = cg.run_all(paradigm, subjects, out=folder, max_cost=max_cost)
            assert not any(results.stopped for results in runs)
            pipe.send(sum(len(results.stored) for results in runs))
        return pipe.recv()

    claude, openai = "claude-haiku-4-5", "openai:served"
    for model in (claude, openai):
        if sys.argv[1:] and model not in sys.argv[1:]:
            continue
        one_s = span_s([model], n_participants=1, conditions=[(0.5, 0.5)])
        spans_s = {
            "totals": span_s([model]),
            "full": span_s([model], context="full"),
            # The two runs cost about $0.60, so this budget is close but does not bind.
            "two models under a budget": span_s([model, f"{model}-b"], max_cost=0.7),
        }
        for name, many_s in spans_s.items():
            print(f"{model}, {name}: {many_s / one_s:.3f}x one chain")
    pipe.send(0)


if __name__ == "__main__":
    main()
