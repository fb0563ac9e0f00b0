"""A Hugging Face causal or chat model, with images and audio through its own processor."""

from __future__ import annotations

import copy
import inspect
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch
import transformers

from ...core.media import Medium
from ...core.query import Query, Task
from ...core.records import digest
from ...errors import LlmError
from .network import Network, weights_digest
from .reading import Job, Tokens
from .recordings import ACTIVATIONS
from .tree import read_as_trees, reads_trees

_GENERATIVE = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration")
_FINAL_NORMS = ("norm", "ln_f", "final_layer_norm", "final_layernorm", "norm_f")
# Some chat templates print today's date, which would change the prompts from day to day.
_TEMPLATE_OPTIONS = {"enable_thinking": False, "strftime_now": date(2025, 1, 1).strftime}


@contextmanager
def _loading(name: str) -> Iterator[None]:
    logging: Any = transformers.utils.logging
    quiet = logging.is_progress_bar_enabled() and not sys.stderr.isatty()
    try:
        if quiet:
            logging.disable_progress_bar()
        yield
    except (OSError, ValueError, ImportError, RuntimeError) as error:
        raise LlmError(f"cannot load {name}: {str(error).strip().splitlines()[0]}") from None
    finally:
        if quiet:
            logging.enable_progress_bar()


class HuggingFaceModel(Network):
    """`model` is a name on the hub, a folder, or a model in memory with its `tokenizer`.

    For images and audio, `tokenizer` is the model's processor. Weights load on first use.
    """

    recordings = ("logits", *ACTIVATIONS, "logit_lens")

    def __init__(
        self,
        model: Any,
        tokenizer: Any = None,
        *,
        device: str = "auto",
        dtype: str | None = None,
        revision: str | None = None,
        chat: bool | None = None,
        processor_options: Mapping[str, Any] | None = None,
        reuse_prefixes: bool = True,
        pretrained: bool = True,
        learning_rate: float | None = None,
        train_steps: int = 50,
        name: str | None = None,
    ) -> None:
        self._source = os.fspath(model) if isinstance(model, str | os.PathLike) else None
        super().__init__(
            name or f"hf:{self._source or type(model).__name__}",
            pretrained,
            learning_rate,
            train_steps,
        )
        self.processor_options = dict(processor_options or {})
        self._reuse_prefixes, self._revision = reuse_prefixes, revision
        with _loading(self.name):
            if self._source:
                accelerator = torch.accelerator.current_accelerator(check_available=True)
                self._device = torch.device((accelerator or "cpu") if device == "auto" else device)
                torch.empty(0, device=self._device)
                # Half precision moves option probabilities by percents, and is slower on a CPU.
                self._dtype = dtype or ("float32" if self._device.type == "cpu" else "auto")
                self.config = transformers.AutoConfig.from_pretrained(model, revision=revision)
                tokenizer = tokenizer or self._load_processor()
            elif tokenizer is None:
                raise LlmError("a model in memory needs its tokenizer: load(model, tokenizer=...)")
            else:
                self.config, self.model, self._dtype = model.config, model.eval(), str(model.dtype)
        architecture = (
            (self.config.architectures or [""])[0] if self._source else type(model).__name__
        )
        if self.config.is_encoder_decoder or not architecture.endswith(_GENERATIVE):
            raise LlmError(f"{self.name} is not a causal language model, but {architecture}")
        self._architecture = architecture
        self.processor, self.tokenizer = tokenizer, getattr(tokenizer, "tokenizer", tokenizer)
        parts = {"image": "image_processor", "audio": "feature_extractor"}
        self.abilities |= {kind for kind, part in parts.items() if hasattr(tokenizer, part)}
        self.chat = bool(tokenizer.chat_template) if chat is None else chat
        if self.chat and not tokenizer.chat_template:
            raise LlmError(f"{self.name} has no chat template")
        text_config = self.config.get_text_config()
        self.context_length = getattr(text_config, "max_position_embeddings", None)
        ends = getattr(text_config, "eos_token_id", None)
        self.stop_tokens = frozenset(
            {self.tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        )
        self.unknown_token = self.tokenizer.unk_token_id
        bos = [self.tokenizer.bos_token_id]
        self._start = bos if not self.chat and self.tokenizer("a").input_ids[:1] == bos else []
        # A template that ends in "Assistant:" goes on with a space; one in a newline or tag, not.
        self.separator = " " if not self.chat or self._in_template("a").endswith(":") else ""

    def _load_processor(self) -> Any:
        multimodal = hasattr(self.config, "vision_config") or hasattr(self.config, "audio_config")
        loader: Any = transformers.AutoProcessor if multimodal else transformers.AutoTokenizer
        return loader.from_pretrained(self._source, revision=self._revision)

    @cached_property
    def model(self) -> Any:
        with _loading(self.name):
            loader: Any = getattr(
                transformers, self._architecture, transformers.AutoModelForCausalLM
            )
            model = loader.from_pretrained(self._source, revision=self._revision, dtype=self._dtype)
            return model.to(self._device).eval()

    def release(self) -> None:
        if self._source:
            vars(self).pop("model", None)

    def settings(self) -> dict[str, Any]:
        if not self._source:
            weights = weights_digest(self.model)
        elif Path(self._source).is_dir():
            files = sorted(path for path in Path(self._source).iterdir() if path.is_file())
            weights = digest([(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in files])
        else:
            weights = Path(
                transformers.utils.hub.cached_file(
                    self._source, "config.json", revision=self._revision
                )
                or ""
            ).parent.name
        own = {"weights": weights, "dtype": self._dtype, "chat": self.chat}
        return super().settings() | own | {"processor_options": self.processor_options}

    def _in_template(self, content: Any) -> str:
        if isinstance(content, str) and self.processor is not self.tokenizer:
            content = [{"type": "text", "text": content}]
        messages = [{"role": "user", "content": content}]
        return str(
            self.processor.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=True, **_TEMPLATE_OPTIONS
            )
        )

    @cached_property
    def _control_tokens(self) -> list[str]:
        return [
            token.content for token in self.tokenizer.added_tokens_decoder.values() if token.special
        ]

    def frame(self, prompt: str, query: Query) -> str:
        parts = query.parts(prompt)
        if not self.chat:
            return "".join(
                p if isinstance(p, str) else str(getattr(self.processor, f"{p.kind}_token"))
                for p in parts
            )
        for token in self._control_tokens:
            if token in prompt:
                raise LlmError(
                    f"the prompt holds {token!r}, which {self.name} would obey, not read"
                )
        content = [
            {"type": "text", "text": p} if isinstance(p, str) else {"type": p.kind} for p in parts
        ]
        return self._in_template(prompt if parts == [prompt] else content)

    def encode(self, texts: list[str], task: Task) -> list[Tokens]:
        encoded = self.tokenizer(
            texts, add_special_tokens=False, return_attention_mask=False, verbose=False
        )
        return [self._start + tokens for tokens in encoded.input_ids]

    def decode(self, tokens: Tokens, task: Task) -> str:
        return str(self.tokenizer.decode(tokens, skip_special_tokens=True))

    def add_media(self, job: Job, n_merged: int, query: Query) -> None:
        media = [part for part in query.parts(query.prompt) if isinstance(part, Medium)]
        if not media:
            return
        given: dict[str, Any] = {}
        if images := [medium.image() for medium in media if medium.kind == "image"]:
            given["images"] = [images]
        if sounds := [medium for medium in media if medium.kind == "audio"]:
            rate_hz = given["sampling_rate"] = self.processor.feature_extractor.sampling_rate
            given["audio"] = [sound.waveform(rate_hz) for sound in sounds]
        text = [self.frame(query.prompt, query)]
        options = {"add_special_tokens": False, "return_tensors": "pt", **self.processor_options}
        job.inputs = dict(self.processor(text=text, **given, **options))
        tokens = job.inputs.pop("input_ids")[0].tolist()
        job.inputs.pop("attention_mask", None)
        job.prompt = self._start + tokens[: len(tokens) - n_merged]

    def module(self, query: Query, fresh: bool = False) -> torch.nn.Module:
        module: torch.nn.Module = copy.deepcopy(self.model).float() if fresh else self.model
        return module

    def forward(
        self, module: Any, tokens: Tokens, n_last: int, inputs: dict[str, Any]
    ) -> torch.Tensor:
        given = {"input_ids": torch.tensor([tokens]), **inputs}
        given["attention_mask"] = torch.ones_like(given["input_ids"])
        for name in [name for name in inputs if name.endswith("token_type_ids")]:
            n_after = len(tokens) - len(self._start) - inputs[name].shape[1]
            given[name] = torch.nn.functional.pad(inputs[name], (len(self._start), n_after))
        placed: dict[str, Any] = {
            name: x.to(module.device, module.dtype if x.is_floating_point() else None)
            for name, x in given.items()
        }
        if "logits_to_keep" in inspect.signature(module.forward).parameters:
            placed["logits_to_keep"] = n_last
        logits: torch.Tensor = module(**placed, use_cache=False).logits[0, -n_last:]
        return logits

    def batch_logits(self, module: Any, tokens: torch.Tensor) -> torch.Tensor:
        tokens = tokens.to(module.device)
        logits: torch.Tensor = module(
            input_ids=tokens, attention_mask=torch.ones_like(tokens)
        ).logits
        return logits

    @cached_property
    def reuses_prefixes(self) -> bool:
        """Whether shared prefixes are read once; settled by comparing with a plain pass."""
        tokens = self.tokenizer("Trial 12: pressed 1, points 0", add_special_tokens=False).input_ids
        with torch.inference_mode():
            return self._reuse_prefixes and reads_trees(
                self.model, partial(self.forward, self.model), tokens
            )

    def read(self, module: Any, jobs: Sequence[Job]) -> None:
        # Positions and attention around media tokens are each model's own.
        whole = [job for job in jobs if job.inputs or not self.reuses_prefixes]
        super().read(module, whole)
        if len(whole) < len(jobs):
            read_as_trees(module, [job for job in jobs if not job.inputs])

    def layers(self, module: Any) -> list[torch.nn.Module]:
        n_layers = self.config.get_text_config().num_hidden_layers
        for part in module.get_decoder().modules():
            if isinstance(part, torch.nn.ModuleList) and len(part) == n_layers:
                return list(part)
        raise LlmError(f"cannot find the layers of {self.name}")

    def readout(self, module: Any, states: torch.Tensor) -> torch.Tensor:
        decoder = module.get_decoder()
        norm = next(filter(None, (getattr(decoder, name, None) for name in _FINAL_NORMS)), None)
        logits: torch.Tensor = module.get_output_embeddings()(norm(states) if norm else states)
        cap = getattr(self.config.get_text_config(), "final_logit_softcapping", None)
        return torch.tanh(logits / cap) * cap if cap else logits
