"""Images and audio: their content hashes, their marks in a prompt, and loading them."""

from __future__ import annotations

import hashlib
import os
import re
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..errors import LlmError, import_extra

if TYPE_CHECKING:
    from PIL.Image import Image

MARK = re.compile(r"(⟦(?:image|audio):[0-9a-f]{16}⟧)")


class Medium:
    """One image or sound. A file is read on first use.

    Args:
        kind: "image" or "audio".
        source: A path. An image may also be a PIL image, or an array of floats from 0 to 1 or of
            integers from 0 to 255. A sound may be a pair of a waveform and its rate in Hz.
    """

    def __init__(self, kind: str, source: Any) -> None:
        self.kind, self.source = kind, source
        self.path = Path(source) if isinstance(source, str | os.PathLike) else None
        if kind == "audio" and not self.path and not (type(source) is tuple and len(source) == 2):
            raise LlmError("audio is a path or a (waveform, rate in Hz) pair")

    @cached_property
    def digest(self) -> str:
        """A short hash of its content."""
        if self.path:
            try:
                content = self.path.read_bytes()
            except OSError as error:
                raise LlmError(f"{self.path}: cannot read the {self.kind}: {error}") from None
        elif self.kind == "image":
            image = self.image()
            content = repr(image.size).encode() + image.tobytes()
        else:
            waveform = np.asarray(self.source[0], dtype=np.float32)
            content = repr((waveform.shape, self.source[1])).encode() + waveform.tobytes()
        return hashlib.sha256(content).hexdigest()[:16]

    @property
    def mark(self) -> str:
        """What stands for it in a prompt's text."""
        return f"⟦{self.kind}:{self.digest}⟧"

    def image(self) -> Image:
        """The image in RGB, upright, and on white where it was transparent."""
        pil = import_extra("PIL.Image", "local")
        try:
            if self.path:
                with pil.open(self.path) as opened:
                    image = import_extra("PIL.ImageOps", "local").exif_transpose(opened)
            elif isinstance(self.source, pil.Image):
                image = self.source
            else:
                pixels = np.asarray(self.source)
                top = 1 if pixels.dtype.kind in "fb" else 255
                if not ((pixels >= 0) & (pixels <= top)).all():
                    raise ValueError(f"{pixels.dtype} pixels must run from 0 to {top}")
                image = pil.fromarray(np.rint(pixels * (255 / top)).astype(np.uint8))
        except (OSError, TypeError, ValueError, pil.DecompressionBombError) as error:
            raise LlmError(f"{self.path or 'image'}: not a usable image: {error}") from None
        # Dropping the alpha channel would turn a black shape on a clear ground all black.
        ground = pil.new("RGBA", image.size, "white")
        flat: Image = pil.alpha_composite(ground, image.convert("RGBA")).convert("RGB")
        return flat

    def waveform(self, rate_hz: int) -> NDArray[np.float32]:
        """The sound, mixed to mono and resampled to the given rate."""
        from scipy.signal import resample_poly

        try:
            read = import_extra("soundfile", "local").read(self.path) if self.path else self.source
        except RuntimeError as error:
            raise LlmError(f"{self.path}: not a usable sound file: {error}") from None
        samples = np.asarray(read[0])
        if samples.dtype.kind != "f" or samples.ndim not in (1, 2) or not samples.size:
            raise LlmError("a waveform is floats from -1 to 1, in one or more channels")
        if samples.ndim == 2:
            samples = samples.mean(axis=int(np.argmin(samples.shape)))
        return np.asarray(resample_poly(samples, rate_hz, int(read[1])), dtype=np.float32)
