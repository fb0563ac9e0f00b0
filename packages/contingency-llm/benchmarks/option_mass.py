"""The share of SmolLM2's probability that the buttons hold, in short runs of each kind."""

import contingency_llm as cg

CASES = {
    "labels left and right": {"labels": ["left", "right"]},
    "Japanese": {"language": "ja"},
    "full history": {"context": "full"},
    "full history as turns": {"context": "full", "chat_turns": True},
    "no prefill, exact spellings": {"prefill": "", "spellings": "exact"},
}

for model in ("135M-Instruct", "360M-Instruct", "135M"):
    subject = cg.load(f"HuggingFaceTB/SmolLM2-{model}")
    for name, settings in (CASES if subject.chat else {"base model": {}}).items():
        small = {"steps": 15, "n_participants": 2, "conditions": [(0.3, 0.7)]}
        results = cg.run(cg.paradigms.ConcurrentVI(**small | settings), subject, out=False)
        print(f"{model}, {name}: {results.option_mass:.1%}", flush=True)
