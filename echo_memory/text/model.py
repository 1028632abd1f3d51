"""The embedding model: one vector for a text, one for each window of it, and one for each token."""

from __future__ import annotations

import os
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from echo_memory import forks
from echo_memory.errors import EchoMemoryError, Unavailable
from echo_memory.text.model_files import locate
from echo_memory.threads import meanwhile

if TYPE_CHECKING:
    from echo_memory.text.encoders import Encoder, Floats
    from echo_memory.text.model_tokens import Reader

# Sentence models are trained on about this many tokens, and a detail drowns in the mean of many more.
_WINDOW_TOKENS = 126
# Larger batches are little faster on a CPU, take more memory, and keep a query waiting for longer.
_BATCH_TOKENS = 256
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_THREADS = min(_CORES, 4)  # the database needs cores too


@dataclass(frozen=True, slots=True, eq=False)
class Embedding:
    """Every vector is float32 and of unit length."""

    vector: Floats
    windows: Floats  # [w, dimensions]; a short text has one row, equal to `vector`
    tokens: Floats  # [n, dimensions], without special and unknown tokens; n may be 0
    token_ids: list[int]
    readable: bool  # if not, the vectors say nothing about the text and must not be matched


class Model:
    """Safe to use from many threads."""

    def __init__(self, name: str, reader: Reader, encoder: Encoder) -> None:
        self.name = name
        self._reader = reader
        self._encoder = encoder
        self._running = threading.Semaphore(_THREADS + 1)  # bounds the memory, and leaves room for a query
        self.dimensions: int = self.embed(["a"])[0].vector.shape[0]

    @forks.postponed()
    def embed(self, texts: Sequence[str]) -> list[Embedding]:
        """Embed texts of any length. The result takes `4 * dimensions` bytes a token: pass a few hundred."""
        import numpy as np

        readings = [self._reader.read(text) for text in texts]
        split = [[ids[part] for part in _parts(len(ids))] for ids, _ in readings]
        encoded = iter(self._encode([window for windows in split for window in windows]))
        embeddings = []
        for (ids, readable), windows in zip(readings, split, strict=True):
            vectors, tokens = zip(*(next(encoded) for _ in windows), strict=True)
            if len(windows) == 1:
                embeddings.append(Embedding(vectors[0], vectors[0][None], tokens[0], ids, readable))
            else:
                rows = np.stack(vectors)
                embeddings.append(Embedding(_unit(rows.mean(0)), rows, np.concatenate(tokens), ids, readable))
        return embeddings

    def words_by_window(self, embedding: Embedding) -> list[Floats]:
        """Each window's token vectors, without those of punctuation unless it has nothing else."""
        kept = [token not in self._reader.punctuation for token in embedding.token_ids]
        return [embedding.tokens[part][kept[part] if any(kept[part]) else slice(None)] for part in _parts(len(kept))]

    def count_tokens(self, text: str) -> int:
        return len(self._reader.read(text)[0])

    def _encode(self, windows: list[list[int]]) -> list[tuple[Floats, Floats]]:
        """Each window's vector and token vectors."""
        import numpy as np

        opening, closing = self._reader.opening, self._reader.closing
        encoded: dict[int, tuple[Floats, Floats]] = {}

        # One iterator for all threads, with the largest first, so that they end together.
        batches = sorted(_batches(windows), key=lambda batch: -len(batch) * len(windows[batch[0]]))
        waiting = iter(batches)

        def encode() -> None:
            for batch in waiting:
                ids = np.array([opening + windows[index] + closing for index in batch], dtype=np.int64)
                with self._running:
                    vectors, tokens = self._encoder(ids)
                tokens = tokens[:, len(opening) : ids.shape[1] - len(closing)]
                encoded.update(zip(batch, zip(_unit(vectors), _unit(tokens), strict=True), strict=True))

        # A batch on each core is quicker than all cores on each batch: their steps are too small to share.
        others = [meanwhile(encode) for _ in range(1, min(_THREADS, len(batches)))]
        encode()
        for other in others:
            other.result()
        return [encoded[index] for index in range(len(windows))]


def load_model(name: str, *, download: bool) -> Model:
    """Load a model by hub name or from a folder. Only a download, if allowed and needed, uses the network."""
    files = locate(name, download=download)

    from echo_memory.text.encoders import open_encoder
    from echo_memory.text.model_tokens import Reader

    try:
        return Model(name, Reader(files.tokenizer), open_encoder(files))
    except EchoMemoryError:
        raise
    except Exception as error:  # tokenizers and onnxruntime have no narrower base class
        raise Unavailable(f"The model {name} cannot be loaded ({error}). {files.remedy}") from error


def _parts(tokens: int) -> list[slice]:
    """Nearly equal windows, so that the last is never a stub."""
    count = max(1, -(-tokens // _WINDOW_TOKENS))
    return [slice(tokens * part // count, tokens * (part + 1) // count) for part in range(count)]


def _batches(windows: list[list[int]]) -> Iterator[list[int]]:
    """Indexes of windows of one length, which need no padding."""
    by_length = defaultdict(list)
    for index, window in enumerate(windows):
        by_length[len(window)].append(index)
    for length, indexes in by_length.items():
        size = max(1, _BATCH_TOKENS // (length + 2))
        for start in range(0, len(indexes), size):
            yield indexes[start : start + size]


def _unit(vectors: Floats) -> Floats:
    import numpy as np

    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    unit: Floats = (vectors / np.maximum(lengths, 1e-12)).astype(np.float32, copy=False)
    return unit
