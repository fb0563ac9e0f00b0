"""Layer activations and the logit lens, from one plain pass over the prompt."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import torch
from numpy.typing import NDArray

from ...core.records import shared_length
from ...errors import LlmError
from .reading import Forward, Job

ACTIVATIONS = ("hidden_states", "hidden_states_mean", "hidden_states_all")
_LENS_TOLERANCE = 1e-3

Arrays = dict[str, NDArray[Any]]


def record(
    subject_name: str,
    forward: Forward,
    layers: Sequence[torch.nn.Module],
    readout: Callable[[torch.Tensor], torch.Tensor],
    job: Job,
    wanted: Sequence[str],
) -> Arrays:
    """The wanted arrays of one trial, by name."""
    # Up to where the options part: " 1" and " 2" may both begin with a token for the space.
    options = job.continuations[: len(set(job.owners))]
    n_shared = min((shared_length(options[0], tokens) for tokens in options), default=0)
    prompt = job.prompt + (options[0][:n_shared] if options else [])
    states: list[torch.Tensor] = []

    def keep(_layer: Any, _inputs: Any, output: Any) -> None:
        states.append((output[0] if isinstance(output, tuple) else output)[0])

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(keep))
        logits = forward(prompt, 1, job.inputs)[-1].float()
    if len({state.shape for state in states}) > 1:
        raise LlmError(f"{subject_name}'s recorded layers must all have one width")

    arrays = {"logits": logits} if "logits" in wanted else {}
    if states:
        stacked = torch.stack(states)  # (layers, positions, width)
        pooled = (stacked[:, -1], stacked.float().mean(dim=1), stacked)
        arrays |= {name: x for name, x in zip(ACTIVATIONS, pooled, strict=True) if name in wanted}
    if "logit_lens" in wanted:
        read = readout(stacked[:, -1]).float()
        tolerance = max(_LENS_TOLERANCE, 2 * torch.finfo(stacked.dtype).eps)
        if not (read[-1] - logits).abs().max() <= tolerance * logits.abs().max():
            raise LlmError(
                f"no logit lens for {subject_name}: its last layer does not give its logits"
            )
        lens = read.log_softmax(-1)
        arrays["logit_lens"] = lens[:, [tokens[n_shared] for tokens in options]]
        arrays["logit_lens_top_token"] = lens.argmax(-1)
        arrays["logit_lens_entropy_bits"] = torch.special.entr(lens.exp()).sum(-1) / math.log(2)
    return {
        n: (x.float() if x.is_floating_point() else x).cpu().numpy().copy()
        for n, x in arrays.items()
    }
