"""Vectors: what an embedding model makes of each fact. A generation records its model, and never holds another's.

A fact has a code of one bit a dimension for each window of its text, by which it is found, and the same for each
of its tokens, by which it is ranked. A fact that the model cannot read has neither.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from echo_memory.events import Event, FactRecorded, PayloadsErased
from echo_memory.log.format import Entry
from echo_memory.projections import vector_index
from echo_memory.projections.generations import HERE, Generation
from echo_memory.projections.projection import Projection
from echo_memory.storage.transaction import integers
from echo_memory.text.models import Models

if TYPE_CHECKING:
    from echo_memory.text.encoders import Floats

NAME = "vectors"
_TABLES = ("vector_code", "vector")
_OUTLIERS = "vector_outliers"


def projection(models: Models, default_model: str) -> Projection:
    """`default_model` is for a generation that has none yet."""
    return Projection(
        name=NAME,
        version=1,
        tables=(*_TABLES, _OUTLIERS),
        unverified=(_OUTLIERS,),
        apply=partial(_apply, models, default_model),
        erase=_erase,
        inline=False,
        tend=lambda database, space: vector_index.tend(database, space, NAME),
        # About a second's work, which is how long a query may have to wait for a batch.
        batch_events=1_000,
        batch_bytes=150_000,
    )


def _apply(models: Models, default_model: str, vectors: Generation, entries: Sequence[Entry[Event]]) -> None:
    _embed(models, default_model, vectors, entries)
    _erase(vectors, entries)
    if (position := entries[-1].position) >= vector_index.LARGE:
        from echo_memory.projections import vector_outliers  # loads numpy

        vector_outliers.choose(vectors, position)


def _erase(vectors: Generation, entries: Sequence[Entry[Event]]) -> None:
    if keys := [key for entry in entries if isinstance(entry.event, PayloadsErased) for key in entry.event.positions]:
        from echo_memory.projections import vector_outliers

        vector_outliers.erase(vectors, keys)
        for table in _TABLES:
            statement = f"DELETE FROM echo.{table} WHERE {HERE} AND fact = ANY(%(keys)s::bigint[])"
            vectors.execute(statement, keys=integers(keys))


def _embed(models: Models, default_model: str, vectors: Generation, entries: Sequence[Entry[Event]]) -> None:
    import numpy as np
    from pgvector import Bit

    sentences = {
        entry.position: entry.event.sentence
        for entry in entries
        if isinstance(entry.event, FactRecorded) and not entry.erased
    }
    if not sentences:
        return
    model = models.get(vectors.model or default_model)
    vectors.model = model.name
    rows = [
        (fact, part, Bit(window > 0).to_binary(), len(embedding.windows), np.packbits(tokens > 0, axis=1).tobytes())
        for fact, embedding in zip(sentences, model.embed(list(sentences.values())), strict=True)
        if embedding.readable
        for part, (window, tokens) in enumerate(zip(embedding.windows, model.words_by_window(embedding), strict=True))
    ]
    # A bit string is already in its binary form, so it travels as bytes.
    columns = {"fact": "int8", "part": "int2", "code": "bytea"}
    vectors.copy("vector_code", columns, [row[:3] for row in rows])
    vectors.copy("vector", columns | {"windows": "int2", "tokens": "bytea"}, rows)


def code_of(vector: Floats) -> str:
    """The signs of a vector, as the text of a bit string."""
    return bytes((vector > 0).view("u1") + ord("0")).decode()


def codes(vectors: Generation, keys: Sequence[int]) -> dict[int, bytes]:
    """The code of each fact's first window, eight dimensions to a byte."""
    rows = vectors.rows(
        f"""SELECT fact, varbit_send(code) FROM echo.vector_code
            WHERE {HERE} AND fact = ANY(%(keys)s::bigint[]) AND part = 0""",
        keys=integers(keys),
    )
    return {fact: code[4:] for fact, code in rows}
