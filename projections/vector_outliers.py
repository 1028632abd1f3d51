"""The codes of a large space that are least like the rest, packed into one row and compared one by one.

An HNSW search moves from each code to its nearest neighbours, so it cannot find one that has none: the note on an
allergy among a million deploys. The newest codes, which have yet to be judged, are compared too.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echo_memory.projections import vector_index
from echo_memory.projections.generations import HERE, Generation

KEPT = 4_000
STEP = 1_000  # events between two choices
REVISITED = 3_000  # older codes that each choice judges again, since what is usual changes as a space grows
SAMPLE, ALIKE = 128, 3  # a code is usual if this many of an even sample are near it

_ROW = f"FROM echo.vector_outliers WHERE {HERE}"
_CODES = f"SELECT fact, code FROM echo.vector_code WHERE {HERE}"
# A record is a fact's key and its code, with zeros after it up to a multiple of eight bytes.
_PACKED = """SELECT coalesce(string_agg(int8send(fact) || substr(varbit_send(code), 5)
                                        || substr(int8send(0), 1, (8 - (length(code) + 7) / 8 %% 8) %% 8), ''), '')"""
_UNJUDGED = f"""{_PACKED} FROM ({_CODES} AND fact > coalesce((SELECT judged {_ROW}), 0)
                                ORDER BY fact DESC LIMIT %(most)s) c"""


def nearest(vectors: Generation, code: str, limit: int, last_fact: int) -> list[tuple[int, float]]:
    ((kept, unjudged),) = vectors.rows(f"SELECT (SELECT records {_ROW}), ({_UNJUDGED})", most=2 * STEP)
    wanted = np.packbits(np.frombuffer(code.encode().ljust(-(-len(code) // 64) * 64, b"0"), np.uint8) & 1)
    records = _records((kept or b"") + unjudged, len(code))
    keys, distances = _keys(records), _distances(records, wanted.view(np.uint64)[None])[0]
    allowed = np.flatnonzero(keys <= last_fact)
    best = allowed[np.argsort(distances[allowed], kind="stable")[:limit]]
    return list(zip(keys[best].tolist(), distances[best].tolist(), strict=True))


def choose(vectors: Generation, position: int) -> None:
    """Once a step, choose among those kept, those written since, and the next stretch of older ones."""
    if position // STEP == vectors.position // STEP or not (bits := vector_index.code_length(vectors)):
        return
    ((kept, revisited),) = vectors.rows(f"SELECT records, revisited {_ROW}") or [(b"", 0)]
    ((unjudged, older, sample),) = vectors.rows(
        f"""SELECT ({_UNJUDGED}),
                   ({_PACKED} FROM ({_CODES} AND fact > %(revisited)s ORDER BY fact LIMIT {REVISITED:d}) c),
                   ({_PACKED} FROM generate_series(0, %(position)s, %(apart)s) AS start,
                                   LATERAL ({_CODES} AND fact > start ORDER BY fact LIMIT 1) c)""",
        most=5 * KEPT,
        revisited=revisited,
        position=position,
        apart=position // SAMPLE + 1,
    )
    records = _records(kept + unjudged + older, bits)
    distances = _distances(records, _records(sample, bits)[:, 1:])
    strangeness = np.partition(distances, nth := min(ALIKE, len(distances)) - 1, axis=0)[nth]
    # Enough of them that those which are both kept and revisited leave no place empty.
    strangest = records[np.argsort(strangeness, kind="stable")[::-1][: KEPT + REVISITED]]
    passed = _keys(_records(older, bits))
    distinct = list(dict.fromkeys(map(np.ndarray.tobytes, strangest)))[:KEPT]
    vectors.execute(
        """INSERT INTO echo.vector_outliers (space, generation, judged, revisited, bits, records)
            VALUES (%(space)s, %(generation)s, %(position)s, %(revisited)s, %(bits)s, %(records)s)
            ON CONFLICT (space, generation) DO UPDATE
            SET judged = excluded.judged, revisited = excluded.revisited, records = excluded.records""",
        position=position,
        revisited=int(passed.max()) if len(passed) == REVISITED else 0,
        bits=bits,
        records=b"".join(distinct),
    )


def erase(vectors: Generation, keys: Collection[int]) -> None:
    for kept, bits in vectors.rows(f"SELECT records, bits {_ROW}"):
        records = _records(kept, bits)
        left = records[~np.isin(_keys(records), list(keys))]
        vectors.execute(f"UPDATE echo.vector_outliers SET records = %(records)s WHERE {HERE}", records=left.tobytes())


def _records(packed: bytes, bits: int) -> NDArray[Any]:
    return np.frombuffer(packed, np.uint64).reshape(-1, 1 + -(-bits // 64))


def _keys(records: NDArray[Any]) -> NDArray[Any]:
    return records.view(">i8")[:, 0]


def _distances(records: NDArray[Any], codes: NDArray[Any]) -> NDArray[Any]:
    """In bits, with a row for each code and a column for each record."""
    words = np.ascontiguousarray(records[:, 1:].T)
    return np.stack([np.bitwise_count(words ^ code[:, None]).sum(0, np.uint16) for code in codes])
