"""20 chains of 100 calls against one chain, through each SDK, at 100 ms a call."""

import multiprocessing
import sys
import tempfile
from pathlib import Path

import contingency_llm as cg

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from loopback import Server

DELAY_S = 0.1


def serve(pipe):
    with Server(delay_s=DELAY_S) as server:
        pipe.send(server.url)
        while n_calls := pipe.recv():
            times_s = server.times_s[-n_calls:]
            pipe.send(times_s[-1] + DELAY_S - times_s[0])


def main():
    pipe, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(theirs,), daemon=True).start()
    url = pipe.recv()

    def span_s(model, **settings):
        with tempfile.TemporaryDirectory() as folder:
            subject = cg.load(model, base_url=f"{url}/v1")
            pipe.send(
                len(cg.run(cg.paradigms.ConcurrentVI(**settings), subject, out=folder).stored)
            )
        return pipe.recv()

    for model in ("claude-haiku-4-5", "openai:served"):
        one_s = span_s(model, n_participants=1, conditions=[(0.5, 0.5)])
        for context in ("totals", "full"):
            many_s = span_s(model, context=context)
            print(
                f"{model}, {context}: {many_s / one_s:.3f}x one chain (at most 1.15),"
                f" {20 * one_s / many_s:.1f}x a sequential client"
            )
    pipe.send(0)


if __name__ == "__main__":
    main()
