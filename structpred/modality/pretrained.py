"""Featurizers on a frozen Hugging Face encoder, which a model must find again."""

import math
from functools import partial
from pathlib import Path
from typing import NamedTuple

from structpred.backend import Device, get_backend
from structpred.encoders import Encoder, load_encoder
from structpred.errors import SetupError
from structpred.registry.settings import Changeable
from structpred.storage import State

from .featurizer import Featurizer


class _Pin(NamedTuple):
    setting: str  # `encoder` as the user wrote it
    name: str
    revision: str
    fingerprint: float | None = None


class EncoderFeaturizer(Featurizer):
    """A featurizer that records which encoder it was trained with, and accepts no other.

    A subclass gives `encoder` a default, and calls `load_encoder` in its `transform`.

    Attributes:
        encoder: A name on the Hugging Face hub, or a folder. On a trained model, a new value
            says where the same weights have moved to.
        revision: The commit, branch or tag to train with.
    """

    encoder: Changeable[str]
    revision: str | None = None

    _pin: _Pin | None = None

    def load_encoder(self, device: Device = "auto") -> Encoder:
        """The encoder, on the GPU if `device` and PyTorch allow. It is loaded once per process."""
        gpu, pin = get_backend(device).name == "cuda", self._pin
        load = partial(load_encoder, gpu=gpu, depth=self.encoder_depth())
        if pin and pin.setting == self.encoder:
            return load(pin.name, pin.revision)
        if pin is None or pin.fingerprint is None:
            encoder = load(self.encoder, pin.revision if pin else self.revision)
        else:
            encoder = load(self.encoder)
            if not math.isclose(encoder.fingerprint, pin.fingerprint, rel_tol=1e-10):
                raise SetupError(
                    f"the encoder {self.encoder} has other weights than {pin.name}, "
                    "which the model was trained with"
                )
        self._pin = _Pin(self.encoder, encoder.name, encoder.revision, encoder.fingerprint)
        return encoder

    def encoder_depth(self) -> float:
        """The share of the encoder's layers that is run. Override it to stop below the top."""
        return 1.0

    def pinned_encoder(self) -> tuple[str, str]:
        """The encoder's full name and revision. A trained model need not load it to tell."""
        return self._pinned()[1:3]

    def state(self) -> State:
        return {**super().state(), "encoder": list(self._pinned())}

    def restore(self, state: State) -> None:
        super().restore(state)
        fields = state["encoder"]
        if len(fields) == 2:  # saved without the setting, which may have been a relative path
            setting = Path(self.encoder)
            is_lost = Path(fields[0]).is_absolute() and not (
                setting.is_absolute() or setting.is_dir()
            )
            fields = [self.encoder if is_lost else fields[0], *fields]
        written, name, revision, fingerprint = (*fields, None)[:4]
        self._pin = _Pin(str(written), str(name), str(revision), fingerprint and float(fingerprint))

    def _pinned(self) -> _Pin:
        if self._pin is None:
            self.load_encoder("cpu")
        assert self._pin is not None
        return self._pin
