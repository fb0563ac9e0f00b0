"""A Hugging Face causal or chat model, with images and audio through its own processor."""

from __future__ import annotations

import copy
import inspect
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cached_property, partial
from itertools import cycle, islice
from typing import Any

import torch

from ...core.framing import Frame, spaced, up_to_answer
from ...core.media import Medium
from ...core.query import Query, Task
from ...core.subject import Call
from ...errors import LlmError
from .checkpoint import DTYPES, Checkpoint, find_device, keep_freed_memory, loading
from .network import Network, Reading, weights_digest
from .reading import Job, Tokens
from .recordings import ACTIVATIONS
from .reuse import reads_long_trees, reads_trees
from .templates import ChatTemplate
from .tree import read_as_trees

_GENERATIVE = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration")
_FINAL_NORMS = ("norm", "ln_f", "final_layer_norm", "final_layernorm", "norm_f")
_MEDIA_CONFIGS = {"image": "vision_config", "audio": "audio_config"}
_MEDIA_PARTS = {"image": "image_processor", "audio": "feature_extractor"}


class HuggingFaceModel(Network):
    """A local language model, scored from its probabilities. Its weights load on first use.

    An option's score is the sum of its tokens' log probabilities. If its tokens begin another's, as
    "1" may begin "10", it keeps the probability that does not go on to that one. With exact
    spellings, all such options are scored with a closing newline instead.

    Under a chat template the answer starts where the template writes an answer's text, after any
    channel header or empty thought. Thinking is off, and a template that prints the date gets
    1 January 2025. A base model reads a system prompt as its first line and a prefill on a new
    line, and never reads a cue twice. Spaces that end a prompt are dropped. A prompt that is too
    long for the model is an error, and is never cut.

    It can record these arrays, at the last token before the options differ:

    - `logits`, of shape (vocabulary).
    - `hidden_states`, of shape (layers, width). `hidden_states_mean` is the mean over all tokens,
      and `hidden_states_all` has the shape (layers, tokens, width).
    - `logit_lens`, of shape (layers, options): the log probability of each option's next token, as
      read out from each layer. `logit_lens_top_token` and `logit_lens_entropy_bits` come with it.
      It is refused if the last layer does not give the model's logits, and after learning in
      weights.

    To learn in weights, a fresh copy of the model is trained on the text of each context's
    observations, and then answers without them.

    Args:
        model: A name on the hub, a folder (of a model or a LoRA adapter), or a model in memory.
            The stored trials of one in memory are reused only if you name their folder.
        tokenizer: Needed with a model in memory. For images and audio, give its processor.
        device: Such as "cpu" or "cuda:1". "auto" takes the accelerator if there is one.
        dtype: "float32", "bfloat16", "float16", or "auto" for that of the files. The default is
            float32 if the weights then fill at most 60% of the device, since bfloat16 moves
            probabilities by about 0.03.
        revision: A branch, tag or commit on the hub. A resumed run loads its stored commit.
        chat: Whether to use the chat template. The default is to, if there is one.
        processor_options: Keywords for the processor of images and audio, which is loaded only
            if a trial has some.
        reuse_prefixes: Whether text that prompts share may be read once. That is first checked
            against a plain pass, at the length of the run's longest prompt. Models that fail
            (recurrent layers, ALiBi, soft-capped attention, length-dependent RoPE or masks) read
            each prompt whole, as all do a prompt with media.
        pretrained: False makes learning in weights the default.
        learning_rate: Adam's, for learning in weights. The default is 0.0001, or 0.01 if the model
            is not pretrained.
        train_steps: Steps of training on each context, for learning in weights.
        name: In results and folder names.

    Raises:
        LlmError: If it cannot be loaded, lacks some weights, or is no causal language model.
    """

    abilities = Network.abilities | {"chat", "prefill"}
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
        source = os.fspath(model) if isinstance(model, str | os.PathLike) else None
        name = name or f"hf:{source or type(model).__name__}"
        super().__init__(name, pretrained, learning_rate, train_steps)
        self.processor_options = dict(processor_options or {})
        self.runs_own_code = source is None  # It may have hooks, or another template.
        self._reuse_prefixes = reuse_prefixes
        self._n_tokens_checked = 0
        if dtype and str(dtype).removeprefix("torch.") not in DTYPES:
            raise LlmError(f"dtype is one of {', '.join(DTYPES)}, not {dtype!r}")
        keep_freed_memory()
        with loading(name):
            self._checkpoint = checkpoint = Checkpoint(source, revision) if source else None
            if checkpoint:
                self._device = find_device(device)
                self.config, architecture = checkpoint.config, checkpoint.architecture
            elif tokenizer is None:
                raise LlmError("a model in memory needs its tokenizer: load(model, tokenizer=...)")
            else:
                self.model, self._device = model.eval(), model.device
                self.config, architecture = model.config, type(model).__name__
            if self.config.is_encoder_decoder or not architecture.endswith(_GENERATIVE):
                raise LlmError(f"{name} is not a causal language model, but {architecture}")
            if checkpoint:
                self._dtype = dtype or checkpoint.best_dtype(self._device)
            else:
                self._dtype = str(model.dtype)
            self._take_tokenizer(tokenizer, chat)
        text_config = self.config.get_text_config()
        self.context_length = getattr(text_config, "max_position_embeddings", None)

    def _take_tokenizer(self, given: Any, chat: bool | None) -> None:
        """Text needs only the tokenizer. The processor loads when a trial has media."""
        checkpoint = self._checkpoint
        if given is None and checkpoint:
            self.tokenizer = checkpoint.tokenizer()
            media = {k for k, part in _MEDIA_CONFIGS.items() if getattr(self.config, part, None)}
            template = checkpoint.processors_template() if media else None
        else:
            self.processor, self.tokenizer = given, getattr(given, "tokenizer", given)
            media = {kind for kind, part in _MEDIA_PARTS.items() if hasattr(given, part)}
            template = given.chat_template
        self.abilities |= media
        template = template or self.tokenizer.chat_template
        if isinstance(template, Mapping):
            template = template.get("default")
        self.chat = bool(template) if chat is None else chat
        if self.chat and not template:
            raise LlmError(f"{self.name} has no chat template")
        self._template = ChatTemplate(self.tokenizer, template or "")
        self._unknown_token = self.tokenizer.unk_token_id
        bos = [self.tokenizer.bos_token_id]
        adds_bos = self.tokenizer("a").input_ids[:1] == bos
        self._start = bos if adds_bos and not self.chat else []  # A template writes its own.

    @cached_property
    def processor(self) -> Any:
        """What prepares images and audio."""
        assert self._checkpoint
        with loading(self.name):
            processor = self._checkpoint.processor()
        if not any(hasattr(processor, part) for part in _MEDIA_PARTS.values()):
            raise LlmError(f"cannot load {self.name}'s processor of images and audio")
        return processor

    @cached_property
    def model(self) -> Any:
        """The transformers model."""
        assert self._checkpoint
        with loading(self.name):
            model = self._checkpoint.model(str(self._dtype))
            return model.to(self._device).eval()

    def release(self) -> None:
        if self._checkpoint:
            vars(self).pop("model", None)

    def settings(self) -> dict[str, Any]:
        checkpoint = self._checkpoint
        return super().settings() | {
            "weights": checkpoint.version() if checkpoint else weights_digest(self.model),
            "dtype": self._dtype,
            "chat": self.chat,
            "processor_options": self.processor_options,
        }

    def _frame(self, task: Task, in_answer: bool = True) -> Frame:
        if not self.chat:
            return super()._frame(task)
        try:
            return Frame.of_template(self._template.render, task.framing, in_answer)
        except LlmError as error:
            raise LlmError(f"{self.name} cannot be asked in this way: {error}") from None

    def prepare(self, task: Task, stored: dict[str, Any] | None, call: Call) -> dict[str, Any]:
        reading, stored_frame = task.state(Reading), (stored or {}).get("frame")
        if stored_frame:
            reading.frame = Frame(**stored_frame)
        elif stored is not None:  # Folders without a frame were asked with the generation prompt.
            reading.frame = self._frame(task, in_answer=False)
        devices = [*(stored or {}).get("device", "").split(), str(self._device)]
        dtype = self.model.dtype if self._dtype == "auto" else self._dtype
        return {
            "frame": asdict(reading.frame),
            "dtype": str(dtype).removeprefix("torch."),
            "device": " ".join(dict.fromkeys(devices)),
        }

    @cached_property
    def _control_tokens(self) -> list[str]:
        added = self.tokenizer.added_tokens_decoder.values()
        return [token.content for token in added if token.special]

    def _text(self, prompt: str, query: Query) -> str:
        framing, prefill = query.task.framing, self._prefill(query)
        given = "\n".join([framing.system or "", prompt, prefill])
        for token in self._control_tokens if self.chat else ():
            if token in given:
                raise LlmError(
                    f"the prompt holds {token!r}, which {self.name} would obey, not read"
                )
        parts = query.parts(prompt)
        if parts == [prompt]:
            return super()._text(prompt, query)
        if not self.chat:
            marked = [p if isinstance(p, str) else self._media_token(p) for p in parts]
            return super()._text("".join(marked), query)
        # Where a medium goes in a message, and what stands for it, is the template's business.
        messages = [
            message | {"content": [_content_part(p) for p in query.parts(message["content"])]}
            for message in framing.messages(prompt)
        ]
        return up_to_answer(self._template.render, messages) + spaced(prefill)

    def _media_token(self, medium: Medium) -> str:
        return str(getattr(self.processor, f"{medium.kind}_token"))

    def _encode(self, texts: list[str], task: Task) -> list[Tokens]:
        encoded = self.tokenizer(
            texts, add_special_tokens=False, return_attention_mask=False, verbose=False
        )
        return [self._start + tokens for tokens in encoded.input_ids]

    def _decode(self, tokens: Tokens, task: Task) -> str:
        return str(self.tokenizer.decode(tokens, skip_special_tokens=True))

    def _stop_tokens(self, module: Any) -> set[int]:
        stop_tokens = {self.tokenizer.eos_token_id}
        for config in (self.config.get_text_config(), getattr(module, "generation_config", None)):
            ends = getattr(config, "eos_token_id", None)
            stop_tokens.update(ends if isinstance(ends, list) else [ends])
        return stop_tokens

    def _add_media(self, job: Job, text: str, query: Query) -> None:
        media = [part for part in query.parts(query.prompt) if isinstance(part, Medium)]
        if not media:
            return
        given: dict[str, Any] = {}
        if images := [medium.image() for medium in media if medium.kind == "image"]:
            given["images"] = [images]
        if sounds := [medium for medium in media if medium.kind == "audio"]:
            rate_hz = given["sampling_rate"] = self.processor.feature_extractor.sampling_rate
            given["audio"] = [sound.waveform(rate_hz) for sound in sounds]
        options = {"add_special_tokens": False, "return_tensors": "pt", **self.processor_options}
        job.inputs = dict(self.processor(text=[text], **given, **options))
        tokens = job.inputs.pop("input_ids")[0].tolist()
        job.inputs.pop("attention_mask", None)
        job.prompt = self._start + tokens[: len(tokens) - job.n_merged]

    def _module(self, query: Query, fresh: bool = False) -> torch.nn.Module:
        module: torch.nn.Module = copy.deepcopy(self.model).float() if fresh else self.model
        return module

    def _forward(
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

    def _batch_logits(self, module: Any, tokens: torch.Tensor) -> torch.Tensor:
        tokens = tokens.to(module.device)
        output = module(input_ids=tokens, attention_mask=torch.ones_like(tokens))
        logits: torch.Tensor = output.logits
        return logits

    @cached_property
    def reuses_prefixes(self) -> bool:
        """Whether shared prefixes are read once. A run's longest prompt may yet turn it off."""
        tokens = self.tokenizer("Trial 12: pressed 1, points 0", add_special_tokens=False).input_ids
        forward = partial(self._forward, self.model)
        with torch.inference_mode():
            return self._reuse_prefixes and reads_trees(self.model, forward, tokens)

    def _check_reuse(self, job: Job, task: Task) -> None:
        n_tokens = max(job.length, task.state(Reading).n_tokens_longest)
        if n_tokens > self._n_tokens_checked and self.reuses_prefixes:
            # With some to spare, since real responses may take more tokens than stand-ins.
            n_tokens = min(n_tokens + n_tokens // 8, self.context_length or 2 * n_tokens)
            tokens = list(islice(cycle(job.prompt), n_tokens))
            forward, layers = partial(self._forward, self.model), self._layer_list(self.model)
            self.reuses_prefixes = reads_long_trees(self.model, forward, layers, tokens)
            self._n_tokens_checked = n_tokens

    def _read(self, module: Any, jobs: Sequence[Job], task: Task) -> None:
        # Positions and attention around media tokens are each model's own.
        texts = [job for job in jobs if not job.inputs]
        if texts:
            self._check_reuse(max(texts, key=lambda job: job.length), task)
        if texts and self.reuses_prefixes:
            read_as_trees(module, texts)
            jobs = [job for job in jobs if job.inputs]
        super()._read(module, jobs, task)

    def _layer_list(self, module: Any) -> torch.nn.ModuleList:
        n_layers = self.config.get_text_config().num_hidden_layers
        for part in module.get_decoder().modules():
            if isinstance(part, torch.nn.ModuleList) and len(part) == n_layers:
                return part
        return torch.nn.ModuleList()

    def _layers(self, module: Any) -> list[torch.nn.Module]:
        if not (layers := list(self._layer_list(module))):
            raise LlmError(f"cannot find the layers of {self.name}")
        return layers

    def _readout(self, module: Any, states: torch.Tensor) -> torch.Tensor:
        decoder = module.get_decoder()
        norm = next(filter(None, (getattr(decoder, name, None) for name in _FINAL_NORMS)), None)
        logits: torch.Tensor = module.get_output_embeddings()(norm(states) if norm else states)
        cap = getattr(self.config.get_text_config(), "final_logit_softcapping", None)
        return torch.tanh(logits / cap) * cap if cap else logits


def _content_part(part: str | Medium) -> dict[str, str]:
    return {"type": "text", "text": part} if isinstance(part, str) else {"type": part.kind}
