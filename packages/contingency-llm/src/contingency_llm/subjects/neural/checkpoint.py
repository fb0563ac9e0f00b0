"""A model on the hub or in a folder, perhaps a LoRA adapter: its files and how they load."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.utils.hub import cached_file

from ...core.records import digest
from ...errors import LlmError, import_extra

DTYPES = ("float32", "bfloat16", "float16", "auto")
_SHARE_FOR_WEIGHTS = 0.6  # Of a device's memory. The rest is for keys, values and activations.


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Show progress only on a terminal, and let a failure out as one line."""
    logging: Any = transformers.utils.logging
    quiet = logging.is_progress_bar_enabled() and not sys.stderr.isatty()
    try:
        if quiet:
            logging.disable_progress_bar()
        yield
    except (OSError, ValueError, ImportError, RuntimeError) as error:
        raise LlmError(f"cannot load {name}: {str(error).strip().splitlines()[0]:.300}") from None
    finally:
        if quiet:
            logging.enable_progress_bar()


def find_device(name: str) -> torch.device:
    """The device of that name; for "auto", the accelerator if there is one."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    device = torch.device((accelerator or "cpu") if name == "auto" else name)
    torch.empty(0, device=device)
    return device


def keep_freed_memory() -> None:
    """Spare the page faults of giving each layer's temporary arrays back to the system.

    glibc keeps blocks up to the size of the largest that was ever freed, if under 32 MiB.
    """
    torch.empty(31 << 20, dtype=torch.uint8)


def memory_bytes(device: torch.device) -> float:
    """All of a device's memory, not what is free now, so that a resumed run chooses alike."""
    if device.type == "cpu":
        return float("inf")  # Half precision is slower there.
    if device.type == "mps":
        return float(torch.mps.recommended_max_memory())
    return float(torch.accelerator.get_memory_info(device)[1])


class Checkpoint:
    """The files of a model. Only its configuration is read until more is asked for.

    Args:
        source: A name on the hub, or a folder.
        revision: A branch, tag or commit on the hub.
    """

    def __init__(self, source: str, revision: str | None = None) -> None:
        if revision and Path(source).is_dir():
            raise LlmError(f"{source} is a folder, which has no revision {revision!r}")
        self.source, self.revision = source, revision
        self.base: Checkpoint | None = None  # What an adapter is applied to.
        self.config: Any
        config_file = self._find("config.json")
        if not config_file and (config_file := self._find("adapter_config.json")):
            adapter = json.loads(config_file.read_text(encoding="utf-8"))
            if adapter.get("base_model_name_or_path") in (None, "", source):
                raise LlmError(f"{config_file} names no base model")
            self.base = Checkpoint(adapter["base_model_name_or_path"], adapter.get("revision"))
            self.config = self.base.config
        else:
            self.config = transformers.AutoConfig.from_pretrained(source, revision=revision)
        self._folder = config_file.parent if config_file else Path(source)
        self.architecture: str = (self.config.architectures or [""])[0]

    def _find(self, name: str) -> Path | None:
        path = cached_file(
            self.source, name, revision=self.revision, _raise_exceptions_for_missing_entries=False
        )
        return Path(path) if path else None

    def version(self) -> str:
        """The hub's commit, or a hash of a folder's listing; for an adapter, its base's too."""
        own = self._folder.name
        if Path(self.source).is_dir():
            files = sorted(path for path in self._folder.iterdir() if path.is_file())
            own = digest([(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in files])
        return f"{own} on {self.base.version()}" if self.base else own

    def tokenizer(self) -> Any:
        """The tokenizer, which an adapter may bring itself."""
        if self.base and not self._find("tokenizer_config.json"):
            return self.base.tokenizer()
        return transformers.AutoTokenizer.from_pretrained(self.source, revision=self.revision)

    def processor(self) -> Any:
        """What prepares images and audio. It may need libraries that text does not."""
        if self.base:
            return self.base.processor()
        loader: Any = transformers.AutoProcessor
        return loader.from_pretrained(self.source, revision=self.revision)

    def processors_template(self) -> str | None:
        """The chat template of a multimodal model that keeps it apart from its tokenizer."""
        if path := self._find("chat_template.json"):
            return str(json.loads(path.read_text(encoding="utf-8"))["chat_template"])
        return self.base.processors_template() if self.base else None

    def best_dtype(self, device: torch.device) -> str:
        """float32 where it fits, since half precision moves option probabilities by percents."""
        if getattr(self.config, "quantization_config", None):
            return "float32" if device.type == "cpu" else "auto"
        if (room_bytes := _SHARE_FOR_WEIGHTS * memory_bytes(device)) == float("inf"):
            return "float32"
        with torch.device("meta"):
            n_weights = self._model_class()._from_config(self.config).num_parameters()
        return "float32" if 4 * n_weights <= room_bytes else "auto"

    def _model_class(self) -> Any:
        known = getattr(transformers, self.architecture, None)
        return known or transformers.MODEL_FOR_CAUSAL_LM_MAPPING[type(self.config)]

    def model(self, dtype: str, model_class: Any = None) -> Any:
        """Load the weights. An adapter is merged into them, so that it costs no time per trial.

        Args:
            dtype: One of `DTYPES`. "auto" is that of the files.
            model_class: Another class than the one that the configuration names.
        """
        if not self.base:
            loader = model_class or self._model_class()
            model, report = loader.from_pretrained(
                self.source, revision=self.revision, dtype=dtype, output_loading_info=True
            )
            if missing := report["missing_keys"]:  # transformers fills them with random numbers.
                raise ValueError(f"its files lack {len(missing)} weights, such as {min(missing)}")
            return model
        peft = import_extra("peft", "local")

        def merged(base: Checkpoint, base_class: Any) -> Any:
            model = base.model(dtype, base_class)
            n_tokens = len(self.tokenizer())  # Its training may have added some.
            if n_tokens > max(len(base.tokenizer()), model.get_input_embeddings().num_embeddings):
                model.resize_token_embeddings(n_tokens, mean_resizing=False)
            # By default peft passes over weights that fit nowhere, which leaves the base model.
            adapted = peft.PeftModel.from_pretrained(
                model, self.source, revision=self.revision, strict_adapter_check="error"
            )
            if adapted.active_peft_config.is_prompt_learning:
                raise LlmError(f"{self.source} is a learned prompt, which cannot be merged")
            return adapted.merge_and_unload()

        if self.config.get_text_config() is not self.config:
            # An adapter for a multimodal model may have been trained on its language model alone.
            with suppress(RuntimeError, ValueError):
                return merged(self.base, transformers.AutoModelForCausalLM)
        return merged(self.base, None)
