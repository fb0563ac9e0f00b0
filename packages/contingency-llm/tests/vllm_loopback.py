"""A server with vLLM's chat, /tokenize and /detokenize, over a model whose numbers are known."""

import json
import math

from loopback import Handler, Server, error

FILLERS = {f" filler{n}": 0.002 for n in range(25)}  # They push a rare option out of the top 20.
NEXT = {
    "Button": {" ": 0.5, " left": 0.15, " Left": 0.1, " ri": 0.1, "2": 0.05, " rare": 1e-6},
    "Button ": {"1": 0.7, "2": 0.2},
    "Button ri": {"ght": 0.5, "ce": 0.4},
    "Once upon a": {" time": 0.9},
    "<assistant>": {"Hello": 0.9},
}
WORDS = sorted({"Button", " padding", *FILLERS, *(t for each in NEXT.values() for t in each)})
FIRST_WORD = 0x110000


def tokenize(text):
    tokens = []
    while text:
        word = max((w for w in WORDS if text.startswith(w)), key=len, default=text[0])
        tokens.append(FIRST_WORD + WORDS.index(word) if word in WORDS else ord(word))
        text = text[len(word) :]
    return tokens


def detokenize(tokens):
    return "".join(WORDS[t - FIRST_WORD] if t >= FIRST_WORD else chr(t) for t in tokens)


class VllmHandler(Handler):
    def do_GET(self):
        self.send(200, {"data": [{"id": "big", "owned_by": "vllm", "root": "org/big"}]}, {})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path == "/detokenize":
            return self.send(200, {"prompt": detokenize(body["tokens"])}, {})
        if body.get("continue_final_message") and body.get("add_generation_prompt", True):
            return self.send(*error(400, "Cannot set both"))
        text = body["prompt"] if "prompt" in body else self.render(body)
        if self.path == "/tokenize":
            found = (200, {"tokens": tokenize(text)}, {})
            return self.send(*(found if self.server.tokenizes else error(404)))
        self.server.bodies.append(body)
        self.server.texts.append(text)
        self.send(200, self.complete(text, body), {})

    def render(self, body):
        messages = body["messages"]
        if messages[0]["role"] != "system":
            messages = [{"role": "system", "content": "You are Big."}, *messages]
        text = "".join(f"<{m['role']}>{m['content']}<end>" for m in messages)
        if body.get("continue_final_message"):
            text = text.removesuffix("<end>")
            return text.rstrip() if self.server.trims else text
        return text + "<assistant>" * body.get("add_generation_prompt", True)

    def complete(self, text, body):
        usage = {"prompt_tokens": len(tokenize(text)), "completion_tokens": 1}
        written, positions = "", []
        for _ in range(min(body["max_tokens"], 4)):
            ends = [end for end in NEXT if (text + written).endswith(end)]
            chances = (NEXT[max(ends, key=len)] if ends else {".": 0.9}) | FILLERS
            ranked = sorted(chances, key=chances.get, reverse=True)
            token = ranked[0]
            if body.get("temperature", 1):
                (token,) = self.server.random.choices(list(chances), list(chances.values()))
            listed = ranked[: body.get("top_logprobs", 0)]
            if wanted := body.get("logprob_token_ids"):
                listed = dict.fromkeys([token, *(detokenize([each]) for each in wanted)])
            top = [{"token": t, "logprob": math.log(chances.get(t, 1e-12))} for t in listed]
            positions.append({"token": token, "top_logprobs": top})
            written += token
        message = {"content": written, "reasoning": self.server.thought}
        choice = {"message": message, "finish_reason": "length"}
        choice["logprobs"] = {"content": positions} if body.get("logprobs") else None
        return {"model": "big", "choices": [choice], "usage": usage}


class Vllm(Server):
    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = VllmHandler
        self.texts = []  # What the model read.
        self.tokenizes, self.trims, self.thought = True, False, None
