"""Downloads the small model that runs with no API key."""

import importlib.util
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock

from core.errors import MissingExtraError, ModelError
from core.settings.connection_failures import explain_failure

_PREFERRED = "Qwen/Qwen3-4B-GGUF"
_PREFERRED_GGUF = "Qwen3-4B-Q4_K_M.gguf"
_FALLBACK = "HuggingFaceTB/SmolLM3-3B"  # Some mirrors of the hub lack the preferred model.
_FALLBACK_FILES = (
    "config.json",
    "tokenizer.json",
    "chat_template.jinja",
    "model-00001-of-00002.safetensors",
    "model-00002-of-00002.safetensors",
)
_FALLBACK_GGUF = "SmolLM3-3B-Q8_0.gguf"


def check_extra() -> None:
    if not all(map(importlib.util.find_spec, ("xllamacpp", "gguf", "huggingface_hub"))):
        raise MissingExtraError(
            "No model is set. Set OPENAI_API_KEY, ANTHROPIC_API_KEY or OPENAI_BASE_URL. A local model", "local"
        )


def find_weights(cache: Path) -> Path | None:
    paths = (cache / "models" / name for name in (_PREFERRED_GGUF, _FALLBACK_GGUF))
    return next((path for path in paths if path.exists()), None)


def fetch_weights(cache: Path, say: Callable[[str], None]) -> Path:
    """Returns the path of the weights. If they must be downloaded first, progress bars show on stderr."""
    folder = cache / "models"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if weights := find_weights(cache):
            return weights
        say(f"Downloading a small local model (about 3 GB, once) to {folder}")
        try:
            return _download(_PREFERRED, _PREFERRED_GGUF, folder)
        except ModelError:
            say(f"{_PREFERRED} can't be had from here. Trying {_FALLBACK} (6 GB, and 3 GB once it is converted).")
        return _convert_fallback(folder)


def _convert_fallback(folder: Path) -> Path:
    from core.models.local.convert import convert_smollm3

    source = folder / "source"
    draft = folder / "draft.gguf"
    for name in _FALLBACK_FILES:
        _download(_FALLBACK, name, source)
    convert_smollm3(source, draft)
    weights = draft.rename(folder / _FALLBACK_GGUF)
    shutil.rmtree(source)
    return weights


def _download(repository: str, name: str, folder: Path) -> Path:
    from huggingface_hub import constants, hf_hub_download
    from tqdm import tqdm

    # The hub's own progress bar shows only on a terminal.
    bar: Any = partial(tqdm, mininterval=0.1 if sys.stderr.isatty() else 10)
    try:
        return Path(hf_hub_download(repository, name, local_dir=folder, tqdm_class=bar))
    except Exception as error:  # The hub, its HTTP library and the disk each raise their own errors.
        cause = explain_failure(error, constants.ENDPOINT) or str(error.__cause__ or error).strip().splitlines()[0]
        raise ModelError(
            f"The local model could not be downloaded ({cause}). Check the network, or set OPENAI_API_KEY."
        ) from error
