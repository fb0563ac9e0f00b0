"""What every neural subject does: score options, generate, and learn in context or in weights."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from typing import Any

import torch

from ...core.framing import Frame
from ...core.query import Query, Task
from ...core.shaping import sample
from ...core.subject import Answer, Reply, Scores, Subject
from ...errors import LlmError, check_count
from .options import OptionTokens, Spellings
from .reading import Cache, Job, Tokens, read_plainly
from .recordings import Arrays, record

_GENERATION_BATCH = 16
_RATE_UNTRAINED, _RATE_PRETRAINED = 0.01, 1e-4  # The first would wreck a pretrained model.


def weights_digest(module: torch.nn.Module) -> str:
    """A short hash of all its weights."""
    digest = hashlib.sha256()
    for name, tensor in module.state_dict().items():
        digest.update(name.encode())
        digest.update(tensor.detach().cpu().reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()[:16]


@contextmanager
def seeded(query: Query) -> Iterator[None]:
    """torch's generator, seeded for this participant and put back afterwards."""
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(int(query.draws.uniform("weights", 0) * 2**53))
        yield


class Reading:
    """What a network keeps for one run.

    Attributes:
        frame: The text around each prompt.
        options: Tokenises the options.
        n_tokens_longest: The length of the longest prompt in the rehearsal.
        weights_key: Says which trials `module` may answer.
        module: The network in use.
        caches: By how their prompts begin.
    """

    frame: Frame
    options: OptionTokens
    n_tokens_longest = 0
    weights_key: object = "nothing yet"
    module: torch.nn.Module
    caches: dict[object, Cache]


class Network(Subject):
    """A next-token model. Subclasses supply the tokens and the forward pass."""

    abilities = frozenset({"text", "generate"})
    batch_size, lookahead = 20, 256
    context_length: int | None = None
    _unknown_token: int | None = None

    def __init__(self, name: str, pretrained: bool, learning_rate: float | None, train_steps: int):
        check_count("train_steps", train_steps)
        default_rate = _RATE_PRETRAINED if pretrained else _RATE_UNTRAINED
        self.learning_rate = default_rate if learning_rate is None else learning_rate
        if not 0 < self.learning_rate < math.inf:
            raise LlmError(f"the learning rate must be above 0, not {learning_rate!r}")
        self.name, self.pretrained, self.train_steps = name, pretrained, train_steps
        self.learning_modes = ("in_context", "weights") if pretrained else ("weights", "in_context")

    def settings(self) -> dict[str, Any]:
        return {
            "kind": "neural",
            "learning_rate": self.learning_rate,
            "train_steps": self.train_steps,
        }

    def _frame(self, task: Task) -> Frame:
        """The text that the network reads around each prompt."""
        return Frame.of_completion(task.framing)

    def _prefill(self, query: Query) -> str:
        """The start of the answer, for a network that knows words beyond the trials' own."""
        return query.prefill if "prefill" in self.abilities else ""

    def _text(self, prompt: str, query: Query) -> str:
        """All that the network reads before an option."""
        task = query.task
        return task.state(Reading).frame.fill(task.framing.contents(prompt), self._prefill(query))

    def _stop_tokens(self, module: Any) -> Collection[int]:
        """The tokens that end a generated answer."""
        return ()

    def _encode(self, texts: list[str], task: Task) -> list[Tokens]:
        """Each text's tokens, after any that start a sequence."""
        raise NotImplementedError

    def _decode(self, tokens: Tokens, task: Task) -> str:
        """The text of a generated answer."""
        raise NotImplementedError

    def _add_media(self, job: Job, text: str, query: Query) -> None:
        """Put the prompt's images and audio into the job."""

    def _module(self, query: Query, fresh: bool = False) -> torch.nn.Module:
        """The network before any training here; with `fresh`, a copy that may be trained."""
        raise NotImplementedError

    def _forward(
        self, module: Any, tokens: Tokens, n_last: int, inputs: dict[str, Any]
    ) -> torch.Tensor:
        """The logits at the last `n_last` tokens, given the processor's `inputs` for media."""
        raise NotImplementedError

    def _batch_logits(self, module: Any, tokens: torch.Tensor) -> torch.Tensor:
        """From tokens (sequences, positions), logits (sequences, positions, vocabulary)."""
        raise NotImplementedError

    def _layers(self, module: Any) -> list[torch.nn.Module]:
        """The parts whose outputs are recorded."""
        raise NotImplementedError

    def _readout(self, module: Any, states: torch.Tensor) -> torch.Tensor:
        """The logits that some layers' outputs would give."""
        raise NotImplementedError

    def _read(self, module: Any, jobs: Sequence[Job], task: Task) -> None:
        """Fill in the jobs' scores."""
        read_plainly(partial(self._forward, module), jobs)

    def check(self, task: Task) -> None:
        super().check(task)
        if task.learning == "weights":
            if "logit_lens" in task.record:
                raise LlmError("the logit lens is not offered after learning in weights")
            if not task.trainable:
                raise LlmError(f"{task.name} has no plain text trials to train weights on")
        self._check_tokens(task)

    def _check_tokens(self, task: Task) -> None:
        """Tokenise the longest prompts and each set of options, which raises what is wrong."""
        reading = task.state(Reading)
        reading.frame = self._frame(task)
        closes = not (task.framing.sums_spellings and "prefill" in self.abilities)
        encode = partial(self._encode, task=task)
        reading.options = OptionTokens(self.name, encode, self._unknown_token, closes)
        for query in task.longest_queries():
            job = self._jobs([query])[0]
            reading.n_tokens_longest = 0 if job.inputs else job.length
        seen = set()
        for other in task.queries():
            if other.trial.options not in seen:
                seen.add(other.trial.options)
                self._jobs([other])
        if task.record and not task.dry:
            with torch.inference_mode():
                self._record(self._module(query), job, task)

    def _jobs(self, queries: Sequence[Query]) -> list[Job]:
        task = queries[0].task
        generate = task.response_mode == "generate"
        texts = [self._text(query.prompt, query) for query in queries]
        # A tokenizer puts a space with the word after it, so it belongs to the option.
        stems = [text.rstrip(" ") for text in texts]
        jobs = []
        for query, text, stem, tokens in zip(
            queries, texts, stems, self._encode(stems, task), strict=True
        ):
            job = Job(tokens)
            if not generate:
                job = task.state(Reading).options.job(stem, tokens, self._spellings(query, text))
            self._add_media(job, stem, query)
            length = job.length + (task.max_new_tokens if generate else 0)
            if self.context_length and length > self.context_length:
                raise LlmError(
                    f"trial {query.number + 1} needs {length:,} tokens, and {self.name} reads "
                    f"{self.context_length:,}; use fewer trials or --context window:K"
                )
            jobs.append(job)
        return jobs

    def _spellings(self, query: Query, text: str) -> Spellings:
        task = query.task
        spellings = task.framing.spellings(query.trial.options, text)
        if task.closed_options:  # It is the very string whose probability is measured.
            return tuple((plain + "\n",) for plain, *_ in spellings)
        if "prefill" not in self.abilities:  # Its words are the trials' own, in one spelling.
            return tuple((plain,) for plain, *_ in spellings)
        return tuple(map(tuple, spellings))

    def respond(self, queries: Sequence[Query]) -> list[Answer]:
        reading, answers = queries[0].task.state(Reading), list[Answer]()
        # Trials that share a network: all of them, unless weights differ by chain or by context.
        for key, group in groupby(queries, self._weights_key):
            batch = list(group)
            if reading.weights_key != key:
                reading.module = self._trained(batch[0])
                reading.weights_key, reading.caches = key, {}
            with torch.inference_mode():
                answers += self._answer(reading.module, batch)
        return answers

    def _weights_key(self, query: Query) -> object:
        if query.task.learning == "weights":
            return query.key, query.first_visible if query.history else 0, len(query.history)
        return None if self.pretrained else query.key

    def _trained(self, query: Query) -> torch.nn.Module:
        """The network that answers: under learning in weights, a copy trained on the context."""
        task = query.task
        if task.learning != "weights" or not query.observations:
            return self._module(query)
        texts = []
        for seen in query.observations:
            asked = self._text(task.question(seen.trial, frozenset()), query)
            texts.append((asked + (seen.label or "")).rstrip(" ") + "\n")
        sequences, module = self._encode(texts, task), self._module(query, fresh=True).train()
        n_targets = sum(len(tokens) - 1 for tokens in sequences)
        optimizer = torch.optim.Adam(module.parameters(), self.learning_rate)
        with seeded(query), torch.enable_grad():
            for _ in range(self.train_steps):
                optimizer.zero_grad()
                (self._summed_loss(module, sequences) / n_targets).backward()  # type: ignore[no-untyped-call]
                optimizer.step()
        return module.eval()

    def _summed_loss(self, module: Any, sequences: Sequence[Tokens]) -> torch.Tensor:
        # Padding on the right needs no mask: a causal model's earlier tokens never see it.
        rows = [torch.tensor(tokens) for tokens in sequences]
        padded = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-100)
        logits = self._batch_logits(module, padded[:, :-1].clamp(min=0))
        targets = padded[:, 1:].to(logits.device)
        return torch.nn.functional.cross_entropy(
            logits.float().transpose(1, 2), targets, reduction="sum"
        )

    def _record(self, module: Any, job: Job, task: Task) -> Arrays:
        if not task.record:
            return {}
        layers = [] if set(task.record) == {"logits"} else self._layers(module)
        forward, readout = partial(self._forward, module), partial(self._readout, module)
        return record(self.name, forward, layers, readout, job, task.record)

    def _answer(self, module: Any, queries: Sequence[Query]) -> list[Answer]:
        task, jobs = queries[0].task, self._jobs(queries)
        recorded = [self._record(module, job, task) for job in jobs]
        _assign_caches(queries, jobs)
        answers: list[Answer] = []
        if task.response_mode == "choice":
            self._read(module, jobs, task)
            answers += [Scores(job.option_scores()) for job in jobs]
        else:
            for first in range(0, len(jobs), _GENERATION_BATCH):
                part = slice(first, first + _GENERATION_BATCH)
                answers += map(Reply, self._generate(module, queries[part], jobs[part]))
        for query, answer, arrays in zip(queries, answers, recorded, strict=True):
            answer.recordings, answer.prefill = arrays, self._prefill(query) or None
        return answers

    def _generate(self, module: Any, queries: Sequence[Query], jobs: Sequence[Job]) -> list[str]:
        task, starts = queries[0].task, [len(job.prompt) for job in jobs]
        stop_tokens = self._stop_tokens(module)
        taken = set()
        for job in jobs:  # A cache follows one text.
            if id(job.cache) in taken:
                job.cache = Cache()
            taken.add(id(job.cache))
        going = list(zip(queries, jobs, strict=True))
        for position in range(task.max_new_tokens):
            self._read(module, [job for _, job in going], task)
            for query, job in going:
                assert job.logits is not None
                shaped = task.shaping.apply(job.logits.tolist())
                uniform = query.draws.uniform(f"token {position}", query.number)
                job.prompt.append(sample(shaped, uniform))
            going = [(query, job) for query, job in going if job.prompt[-1] not in stop_tokens]
            if not going:
                break
        written = [job.prompt[start:] for job, start in zip(jobs, starts, strict=True)]
        return [self._decode([t for t in each if t not in stop_tokens], task) for each in written]


def _assign_caches(queries: Sequence[Query], jobs: Sequence[Job]) -> None:
    """A growing history has its chain's own cache. Other prompts that begin alike share one."""
    task = queries[0].task
    grows = task.context.name == "cumulative" and task.learning == "in_context"
    reading, in_use = task.state(Reading), dict[object, Cache]()
    for query, job in zip(queries, jobs, strict=True):
        if grows:
            job.cache = query.state(Cache)
            continue
        # Under totals a prompt is one block, whose instructions name the options in their order.
        start = query.trial.options if task.context.name == "totals" else query.blocks[:-1][:1]
        job.cache = in_use.setdefault(start, reading.caches.get(start, Cache()))
    reading.caches = in_use
