"""Layer activations and the logit lens, from one plain pass over the prompt."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import torch
from numpy.typing import NDArray

from ...core.records import shared_length
from ...errors import LlmError
from .reading import Job

if TYPE_CHECKING:
    from .network import Network

ACTIVATIONS = ("hidden_states", "hidden_states_mean", "hidden_states_all")
_LENS_TOLERANCE = 1e-3


def record(
    subject: Network, module: Any, job: Job, wanted: Sequence[str]
) -> dict[str, NDArray[Any]]:
    if not wanted:
        return {}
    # Up to where the options part: " 1" and " 2" may both begin with a token for the space.
    options = job.continuations[: len(set(job.owners))]
    n_shared = min((shared_length(options[0], tokens) for tokens in options), default=0)
    prompt = job.prompt + (options[0][:n_shared] if options else [])
    states: list[torch.Tensor] = []

    def keep(_layer: Any, _inputs: Any, output: Any) -> None:
        states.append((output[0] if isinstance(output, tuple) else output)[0])

    with ExitStack() as hooks:
        for layer in subject.layers(module) if set(wanted) != {"logits"} else ():
            hooks.enter_context(layer.register_forward_hook(keep))
        logits = subject.forward(module, prompt, 1, job.inputs)[-1].float()
    if len({state.shape for state in states}) > 1:
        raise LlmError(f"{subject.name}'s recorded layers must all have one width")

    found = {"logits": logits} if "logits" in wanted else {}
    if states:
        layers = torch.stack(states)  # (layers, positions, width)
        pooled = (layers[:, -1], layers.float().mean(dim=1), layers)
        found |= {name: x for name, x in zip(ACTIVATIONS, pooled, strict=True) if name in wanted}
    if "logit_lens" in wanted:
        read = subject.readout(module, layers[:, -1]).float()
        tolerance = max(_LENS_TOLERANCE, 2 * torch.finfo(layers.dtype).eps)
        if not (read[-1] - logits).abs().max() <= tolerance * logits.abs().max():
            raise LlmError(
                f"no logit lens for {subject.name}: its last layer does not give its logits"
            )
        lens = read.log_softmax(-1)
        found["logit_lens"] = lens[:, [tokens[n_shared] for tokens in options]]
        found["logit_lens_top_token"] = lens.argmax(-1)
        found["logit_lens_entropy_bits"] = torch.special.entr(lens.exp()).sum(-1) / math.log(2)
    return {
        n: (x.float() if x.is_floating_point() else x).cpu().numpy().copy()
        for n, x in found.items()
    }
