"""The fingerprints of everything that was ever imported."""

from collections.abc import Collection, Sequence

from echo_memory.events import Event, ItemsImported
from echo_memory.log.format import Entry
from echo_memory.projections.generations import HERE, Generation
from echo_memory.storage.transaction import strings

TABLES = ("imported",)


def apply(graph: Generation, entries: Sequence[Entry[Event]]) -> None:
    rows = [
        (fingerprint,)
        for entry in entries
        if isinstance(entry.event, ItemsImported)
        for fingerprint in entry.event.fingerprints
    ]
    graph.copy("imported", {"fingerprint": "text"}, rows)


def among(graph: Generation, fingerprints: Collection[str]) -> set[str]:
    statement = f"SELECT fingerprint FROM echo.imported WHERE {HERE} AND fingerprint = ANY(%(wanted)s::text[])"
    return {fingerprint for (fingerprint,) in graph.rows(statement, wanted=strings(fingerprints))}
