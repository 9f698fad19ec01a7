"""Frozen Hugging Face encoders for the `pretrained` presets. PyTorch is imported on first use."""

import hashlib
import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from .errors import SetupError

__all__ = ["Encoder", "load_encoder", "to_array"]

T = TypeVar("T")

_LOADING = threading.RLock()


@dataclass(frozen=True)
class Encoder:
    """A frozen network, which all its users in a process share: none may change it.

    Attributes:
        name: Its name on the hub, or its folder's absolute path.
        revision: The commit, or a digest of the folder's weights.
        network: The PyTorch module.
        gpu: Whether it is on the GPU.
    """

    name: str
    revision: str
    network: Any
    gpu: bool
    _running: threading.Lock = field(default_factory=threading.Lock, repr=False, compare=False)

    def __call__(self, **inputs: Any) -> Any:
        """Run the network. Arrays move to its device; other arguments pass through.

        CPUs with bfloat16 instructions use them, which is nearly three times as fast.
        """
        import torch
        from torch.utils.dlpack import from_dlpack

        arguments = {
            key: from_dlpack(value).to(self.network.device)
            if hasattr(value, "__dlpack__")
            else value
            for key, value in inputs.items()
        }
        reduced = not self.gpu and _cpu_has_bfloat16()
        # One thread at a time: transformers may collect hidden states on the shared modules.
        with self._running, torch.no_grad(), torch.autocast("cpu", torch.bfloat16, enabled=reduced):
            return self.network(**arguments)

    @cached_property
    def fingerprint(self) -> float:
        """A sum over the weights, by which they are known again in another place or file."""
        import torch

        # A pooler is often missing from the files, and is then random.
        tensors = (p for name, p in self.network.named_parameters() if "pooler" not in name)
        return sum(float(tensor.abs().sum(dtype=torch.float64)) for tensor in tensors)

    def tokenizer(self) -> Any:
        """Load the tokenizer that was published with the network."""
        from transformers import AutoTokenizer

        def read(**where: Any) -> Any:
            tokenizer = AutoTokenizer.from_pretrained(self.name, **_pinned(self.revision), **where)
            # With only the config at hand, transformers makes one that knows no word.
            if len(tokenizer) <= len(tokenizer.all_special_ids):
                raise OSError("it has no tokenizer files")
            return tokenizer

        return _fetch(self.name, read)

    def image_settings(self) -> dict[str, Any]:
        """Read how the network's images were prepared: `image_mean`, `image_std` and so on."""
        return _image_settings(self.name, self.revision)


def load_encoder(
    name: str, revision: str | None = None, *, gpu: bool = False, depth: float = 1.0
) -> Encoder:
    """Load an encoder by hub name or folder, once per process.

    Only safetensors weights are read, and no code from the encoder's repository is run.

    Args:
        name: Such as "facebook/dinov2-small", or a folder that holds its files.
        revision: On the hub a commit, branch or tag; for a folder, a digest of its weights.
        gpu: A wish: a PyTorch built without CUDA stays on the CPU.
        depth: The share of its layers to load and run, from the bottom.
    """
    if not (find_spec("torch") and find_spec("transformers")):
        raise SetupError(
            f"the encoder {name} needs PyTorch and transformers: "
            "pip install 'structpred[pretrained]'"
        )
    import torch

    with _LOADING:
        folder = Path(name).expanduser()
        name, revision = _pin(str(folder.resolve()) if folder.is_dir() else name, revision)
        return _load(name, revision, gpu and torch.cuda.is_available(), depth)


def to_array(tensor: Any, xp: Any) -> Any:
    """A PyTorch `tensor` as float32 in `xp`, NumPy or CuPy, not copied if it is on that device."""
    tensor = tensor.float().contiguous()
    if xp.__name__ == "numpy":
        return xp.from_dlpack(tensor.cpu())
    return xp.from_dlpack(tensor) if tensor.is_cuda else xp.asarray(tensor.numpy())


@cache
def _pin(name: str, revision: str | None) -> tuple[str, str]:
    """Give the name and revision that will always mean these very weights."""
    folder = Path(name)
    if not folder.is_dir():
        if folder.is_absolute() or name.startswith((".", "~")):
            raise SetupError(f"the encoder's folder {name} does not exist")
        config = _fetch(name, partial(_find_file, name, revision, "config.json"))
        return name, config.parent.name  # the cache keeps each commit in a folder of that name
    digest = hashlib.sha256()
    for weights in sorted(folder.glob("[!.]*.safetensors")):
        with weights.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    if revision not in (None, digest.hexdigest()):
        raise SetupError(f"the encoder in {name} has changed since the model was trained")
    return name, digest.hexdigest()


@cache
def _load(name: str, revision: str, gpu: bool, depth: float) -> Encoder:
    import torch
    from transformers import AutoConfig, AutoModel

    def read(**where: Any) -> Any:
        where |= _pinned(revision)
        config = AutoConfig.from_pretrained(name, **where)
        if depth < 1:
            config.num_hidden_layers = max(1, round(depth * config.num_hidden_layers))
        return AutoModel.from_pretrained(name, config=config, use_safetensors=True, **where)

    network = _fetch(name, read)
    network.to("cuda" if gpu else "cpu", torch.float32).eval().requires_grad_(False)
    return Encoder(name, revision, network, gpu)


def _pinned(revision: str) -> dict[str, Any]:
    return {"revision": revision, "trust_remote_code": False}


def _find_file(name: str, revision: str | None, filename: str, **where: Any) -> Path:
    from huggingface_hub import hf_hub_download

    if Path(name).is_dir():
        return Path(name, filename)
    return Path(hf_hub_download(name, filename, revision=revision, **where))


@cache
def _image_settings(name: str, revision: str) -> dict[str, Any]:
    def read(filename: str, **where: Any) -> Any:
        return json.loads(_find_file(name, revision, filename, **where).read_bytes())

    def read_either(**where: Any) -> Any:
        try:
            return read("preprocessor_config.json", **where)
        except OSError:  # transformers 5 saves them within the whole processor's settings
            return read("processor_config.json", **where)["image_processor"]

    return dict(_fetch(name, read_either))


def _fetch(name: str, read: Callable[..., T]) -> T:
    """Try the local cache first, so that a downloaded encoder never waits for the network."""
    with _LOADING, _quiet():
        for local in (True, False):
            try:
                return read(local_files_only=local)
            except Exception as error:  # the hub, its HTTP client and the loaders share no base
                failure = error
    cause = (str(failure).strip() or type(failure).__name__).splitlines()[0]
    raise SetupError(
        f"cannot load the encoder {name}: check the name and the connection to the Hugging Face "
        f"hub, or give a folder that holds its files ({cause})"
    ) from failure


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide the progress bar and the report on unused heads that each load would print."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


@cache
def _cpu_has_bfloat16() -> bool:
    import torch

    # Emulated bfloat16 is slower than float32, and older PyTorch cannot tell which it has.
    capabilities: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
