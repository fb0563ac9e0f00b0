"""The share of SmolLM2's probability that the buttons hold, on 100 prompts of each kind.

Each case is two participants, one for each order of the buttons, of 50 trials at 0.3 vs 0.7.
"""

import contingency_llm as cg

CASES = {
    "labels left and right": {"labels": ["left", "right"]},
    "Japanese": {"language": "ja"},
    "full history": {"context": "full"},
    "full history as turns": {"context": "full", "chat_turns": True},
    "no prefill, exact spellings": {"prefill": "", "spellings": "exact"},
}
SIZE = {"steps": 50, "n_participants": 2, "conditions": [(0.3, 0.7)]}

for model in ("SmolLM2-135M-Instruct", "SmolLM2-360M-Instruct"):
    subject = cg.load(f"HuggingFaceTB/{model}")
    for name, settings in CASES.items():
        results = cg.run(cg.paradigms.ConcurrentVI(**SIZE, **settings), subject, out=False)
        print(f"{model}, {name}: {results.option_mass:.1%} of {len(results.records)}", flush=True)
