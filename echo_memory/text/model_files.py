"""Finds a model's files: in a folder, in the hub's cache, or on the hub."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from hashlib import file_digest, sha1, sha256
from importlib.util import find_spec
from pathlib import Path

import orjson

from echo_memory.errors import Unavailable

_ONNX_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_TORCH_FILES = ("model.safetensors", "pytorch_model.bin")
_SETTINGS = ("config.json", "1_Pooling/config.json")
_TORCH_SETTINGS = (
    "config_sentence_transformers.json",
    "sentence_bert_config.json",
    "special_tokens_map.json",
    "tokenizer_config.json",
)
_ANSWER_SECONDS = 10
_MODULES = "modules.json"
_TOKENIZER = "tokenizer.json"
_PLAIN_MODULES = ("Transformer", "Pooling", "Normalize")
_DIGEST = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")
_HUB_NAME = re.compile(r"\w[\w.-]*(?:/\w[\w.-]*)?")


@dataclass(frozen=True, slots=True)
class ModelFiles:
    folder: Path
    onnx: Path | None  # without it, sentence-transformers runs the model
    remedy: str  # for when the files turn out to be damaged

    @property
    def tokenizer(self) -> Path:
        return self.folder / _TOKENIZER


def locate(name: str, *, download: bool) -> ModelFiles:
    # Each library reads its setting once, when it is imported.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

    folder = Path(os.path.expanduser(name))  # noqa: PTH111 - the method raises on an unknown user
    if not _HUB_NAME.fullmatch(name) or (folder / _TOKENIZER).is_file():
        files = _files_in(folder, f"Put an undamaged copy of the model in {folder}.")
        if files is None:
            raise Unavailable(
                f"There is no model in the folder {name!r}: it needs {_TOKENIZER} and one of "
                f"{', '.join(_ONNX_FILES + _TORCH_FILES)}. "
                "Set ECHO_MEMORY_MODEL to such a folder or a hub name."
            )
    else:
        files = _cached(name)
        if files is None and download:
            _download(name)
            files = _cached(name)
        if files is None:
            raise Unavailable(
                f"The model {name} is not downloaded, or its copy is damaged. Connect to the network, "
                "or set ECHO_MEMORY_MODEL to a folder that holds the model."
            )
    if files.onnx is None:
        _require_extra(name)
    return files


def _files_in(folder: Path, remedy: str) -> ModelFiles | None:
    if not (folder / _TOKENIZER).is_file():
        return None
    onnx = next((folder / file for file in _ONNX_FILES if (folder / file).is_file()), None)
    if onnx and not _extra_layers(folder, remedy):
        return ModelFiles(folder, onnx, remedy)
    if any((folder / file).is_file() for file in _TORCH_FILES):
        return ModelFiles(folder, None, remedy)
    return None


def _extra_layers(folder: Path, remedy: str) -> list[str]:
    """The folders of the layers that follow pooling, which an ONNX export leaves out."""
    file = folder / _MODULES
    try:
        modules = orjson.loads(file.read_text("utf-8-sig")) if file.is_file() else []
        return [module["path"] for module in modules if not module["type"].endswith(_PLAIN_MODULES)]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise Unavailable(f"{file} cannot be read ({error}). {remedy}") from error


def _repository(name: str) -> tuple[Path, str]:
    """The model's folder in the hub's cache, and how to repair it."""
    # The hub's own look-up imports its HTTP stack, which would add 0.14 s to every start.
    from huggingface_hub import constants

    folder = Path(constants.HF_HUB_CACHE, "models--" + name.replace("/", "--"))
    return folder, f"Delete {folder}, and the model will be downloaded again."


def _cached(name: str) -> ModelFiles | None:
    repository, remedy = _repository(name)
    try:
        snapshot = repository / "snapshots" / (repository / "refs" / "main").read_text("ascii").strip()
        if any(_damaged(snapshot / file) for file in (_TOKENIZER, _MODULES, *_SETTINGS)):
            return None
        files = _files_in(snapshot, remedy)
        return None if files and files.onnx and _damaged(files.onnx) else files
    except (OSError, ValueError):
        return None


def _damaged(file: Path) -> bool:
    """The cache links each file to a blob named by its digest. Damaged weights would load, and give nonsense."""
    if not (file.is_symlink() and _DIGEST.fullmatch(digest := file.readlink().name)):
        return False
    try:
        _check(file, digest, file.stat().st_mtime_ns)
    except (FileNotFoundError, ValueError):
        return True
    return False


@cache  # only successes are remembered
def _check(file: Path, digest: str, _modified: int) -> None:
    # The hub gives large files their SHA-256, and small ones git's SHA-1. Some mirrors give a plain SHA-1.
    for start in (sha256(),) if len(digest) == 64 else (sha1(b"blob %d\0" % file.stat().st_size), sha1()):
        with file.open("rb") as content:
            if file_digest(content, start.copy).hexdigest() == digest:
                return
    raise ValueError(f"{file} does not have its digest")


def _download(name: str) -> None:
    """The tokenizer comes last, so that an interrupted download never looks complete."""
    from huggingface_hub import hf_hub_download, model_info

    def fetch(files: Sequence[str]) -> list[Path]:
        return [fetch_sound(file) for file in files if file in offered]

    def fetch_sound(file: str) -> Path:
        if _damaged(path := Path(hf_hub_download(name, file))):
            hf_hub_download(name, file, force_download=True)
        return path

    def first_of(files: Sequence[str], prefix: str = "") -> list[str]:
        return [prefix + file for file in files if prefix + file in offered][:1]

    try:
        # Asking for a file and seeing whether it is there would not do: mirrors report that as an outage.
        # The hub's own listing of files takes no time-out, and would wait for ever on a network that stalls.
        offered = {file.rfilename for file in model_info(name, timeout=_ANSWER_SECONDS).siblings or ()}
        if _TOKENIZER not in offered or not first_of(_ONNX_FILES + _TORCH_FILES):
            raise FileNotFoundError(f"it lacks {_TOKENIZER} or weights")
        fetch(_SETTINGS)
        modules = fetch([_MODULES])
        layers = _extra_layers(modules[0].parent, _repository(name)[1]) if modules else []
        if layers or not fetch(first_of(_ONNX_FILES)):
            _require_extra(name)
            for layer in layers:
                fetch([f"{layer}/config.json", *first_of(_TORCH_FILES, f"{layer}/")])
            fetch([*_TORCH_SETTINGS, *first_of(_TORCH_FILES)])
        fetch([_TOKENIZER])
    except Unavailable:
        raise
    except Exception as error:  # the hub lets through the errors of its HTTP client and of the disk
        cause = str(error).partition("\n")[0]
        raise Unavailable(
            f"The model {name} could not be downloaded ({cause}). Check its name, the network and the disk, "
            "or set ECHO_MEMORY_MODEL to a folder that holds the model."
        ) from error


def _require_extra(name: str) -> None:
    if find_spec("sentence_transformers") is None:
        raise Unavailable(
            f"The model {name} has no ONNX form that can be used, so it needs the `sentence-transformers` "
            "extra. In a checkout of Echo Memory, run: pip install '.[sentence-transformers]'"
        )
