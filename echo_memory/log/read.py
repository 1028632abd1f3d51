"""Reading the log: in order, or by the ids that its events name."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import TypeVar, cast

from echo_memory.events import ActorIntroduced, Event, FactRecorded
from echo_memory.instants import FOREVER, Instant, to_datetime, to_instant
from echo_memory.log.format import GENESIS, Entry, Record, chain, damaged, decode
from echo_memory.log.ids import FACT
from echo_memory.storage.transaction import Transaction, integers, strings

E = TypeVar("E", bound=Event)

_COLUMNS = """e.space, e.position, type, version, actor, (extract(epoch FROM recorded_at) * 1000000)::bigint,
              ids, structure::text, commitment, hash, salt, body"""
_JOINED = "echo.audit_event e LEFT JOIN echo.audit_payload p ON p.space = e.space AND p.position = e.position"
_RECORDS = f"SELECT {_COLUMNS} FROM {_JOINED} WHERE e.space = %(space)s"
# Spelled out, because the planner chooses between the partial indexes by them.
FACTS = "type = 'fact_recorded'"
OTHERS = "type <> 'fact_recorded'"
NOW = "(extract(epoch FROM now()) * 1000000)::bigint"  # by the database's clock, which also times the events
FOLDS_TO_ASCII = "ßİǰẖẗẘẙẞ"  # of the characters that NFKC keeps, those whose folded case has an ASCII letter
_SHORT_SPAN = 5_000  # so many events are quicker to read than the facts of a hub
_LATEST = to_instant(datetime.max.replace(tzinfo=UTC))


@dataclass(frozen=True, slots=True)
class Selection:
    """Some of a space's events."""

    types: Collection[str]
    first: int = 1
    last: int = FOREVER
    actors: Collection[str] | None = None
    ids: Collection[str] | None = None  # events that name any of these
    with_facts: bool = False  # and the later events of the facts that name them


def naming_subquery(index: str, one_id: str, columns: str = "position, type, actor") -> str:
    """A subquery for the events that name an id."""
    # Said twice, so that among many small spaces the planner still rates the id as rarer than the space.
    return f"""(SELECT {columns} FROM echo.audit_event WHERE space = %(space)s AND {index}
                AND ids @> ARRAY[{one_id} COLLATE "C"] AND ids && ARRAY[{one_id} COLLATE "C"] OFFSET 0)"""


def now(tx: Transaction) -> Instant:
    return int(tx.value(f"SELECT {NOW}"))


def last_position(tx: Transaction, space: int) -> int:
    return int(tx.value("SELECT position FROM echo.head WHERE space = %(space)s", space=space) or 0)


def records(tx: Transaction, space: int, first: int, last: int) -> list[Record]:
    """The stored records from one position to another, unchecked."""
    statement = _RECORDS + " AND e.position BETWEEN %(first)s AND %(last)s ORDER BY e.position"
    return list(map(Record._make, tx.rows(statement, space=space, first=first, last=last)))


def checked_records(tx: Transaction, space: int, first: int, last: int) -> list[Record]:
    """The records from one position to another, each checked against the hash before it."""
    found = {record.position: record for record in records(tx, space, first - 1, last)}
    for position in range(max(first - 1, 1), last + 1):
        if position not in found:
            raise damaged(position, "the event is missing")
        previous_hash = found[position - 1].hash if position > max(first - 1, 1) else GENESIS
        if position >= first and chain(previous_hash, found[position]) != found[position].hash:
            raise damaged(position, "the event does not match its hash")
    return [found[position] for position in range(first, last + 1)]


def at(tx: Transaction, space: int, positions: Collection[int]) -> list[Entry[Event]]:
    """The events at some positions, oldest first, each checked against the hash before it."""
    if not positions:
        return []
    rows = tx.rows(
        f"""SELECT r.*, (SELECT hash FROM echo.audit_event WHERE space = %(space)s AND position = wanted - 1)
            FROM unnest(%(positions)s::bigint[]) AS wanted, LATERAL ({_RECORDS} AND e.position = wanted OFFSET 0) r""",
        space=space,
        positions=integers(sorted(set(positions))),
    )
    for row in rows:
        if chain(row[-1] or GENESIS, row) != row[9]:
            raise damaged(row[1], "the event does not follow from the one before it")
    return [decode(Record._make(row[:-1])) for row in rows]


def position_before(tx: Transaction, space: int, time: Instant) -> int:
    """Of the last event recorded before a time, or 0. Times never fall along a log, but one call's events share one."""
    found = tx.value(
        """SELECT position FROM echo.audit_event WHERE space = %(space)s AND recorded_at < %(time)s
           ORDER BY recorded_at DESC, position DESC LIMIT 1""",
        space=space,
        time=to_datetime(min(max(time, 0), _LATEST)),
    )
    return int(found or 0)


def select(tx: Transaction, space: int, wanted: Selection, limit: int | None, *, newest: bool = False) -> list[int]:
    """The positions of the first or the newest of some events, in rising order."""
    facts = FactRecorded.NAME in wanted.types
    if wanted.with_facts:
        found = select(tx, space, replace(wanted, with_facts=False), limit, newest=newest)
        if found and len(found) == limit:  # the page is full, so nothing beyond these can be on it
            wanted = replace(wanted, first=found[0]) if newest else replace(wanted, last=found[-1])
        return sorted(sorted({*found, *_of_facts(tx, space, wanted)}, reverse=newest)[:limit])
    where = _bounds(wanted)
    order = f"ORDER BY position {'DESC' if newest else 'ASC'} LIMIT {'ALL' if limit is None else int(limit)}"
    if wanted.ids is not None:
        indexes = [FACTS] * facts + [OTHERS] * (set(wanted.types) != {FactRecorded.NAME})
        sources = [naming_subquery(index, "id") for index in indexes]
        statement = f"""SELECT DISTINCT position
            FROM unnest(%(ids)s::text[]) AS id, LATERAL ({" UNION ALL ".join(sources)}) e
            WHERE {where} AND type = ANY(%(types)s::text[]) {order}"""
    elif facts:
        statement = f"""SELECT position FROM echo.audit_event
            WHERE space = %(space)s AND {where} AND type = ANY(%(types)s::text[]) {order}"""
    else:  # each type is one range of an index
        statement = f"""SELECT position FROM unnest(%(types)s::text[]) AS kind, LATERAL (
            SELECT position FROM echo.audit_event
            WHERE space = %(space)s AND {OTHERS} AND type = kind COLLATE "C" AND {where} {order}) e {order}"""
    return _positions(tx, space, statement, wanted)


def selected(
    tx: Transaction, space: int, wanted: Selection, limit: int | None = None, *, newest: bool = False
) -> list[Entry[Event]]:
    """The events at the positions that `select` gives."""
    return at(tx, space, select(tx, space, wanted, limit, newest=newest))


def _of_facts(tx: Transaction, space: int, wanted: Selection) -> list[int]:
    """The later events of the facts that name some ids: found from the events if they are few, else from the facts."""
    where = f"{_bounds(wanted)} AND type = ANY(%(types)s::text[])"
    if wanted.last - wanted.first < _SHORT_SPAN:
        statement = f"""SELECT DISTINCT position FROM (
                SELECT position, unnest(ids) AS fact FROM echo.audit_event
                WHERE space = %(space)s AND {OTHERS} AND {where}) e
            WHERE CASE WHEN starts_with(fact, '{FACT}') THEN (
                SELECT bool_or(ids && %(ids)s::text[]) FROM {naming_subquery(FACTS, "fact", "ids")} f) END"""
    else:
        statement = f"""SELECT DISTINCT position FROM unnest(%(ids)s::text[]) AS id,
            LATERAL {naming_subquery(FACTS, "id", "ids[1] AS fact")} f, LATERAL {naming_subquery(OTHERS, "fact")} e
            WHERE {where}"""
    return _positions(tx, space, statement, wanted)


def _bounds(wanted: Selection) -> str:
    actors = "" if wanted.actors is None else " AND actor = ANY(%(actors)s::text[])"
    return f"position BETWEEN %(first)s AND %(last)s{actors}"


def _positions(tx: Transaction, space: int, statement: str, wanted: Selection) -> list[int]:
    lists = {name: strings(getattr(wanted, name) or ()) for name in ("types", "actors", "ids")}
    rows = tx.rows(statement, space=space, first=wanted.first, last=wanted.last, **lists)
    return sorted(position for (position,) in rows)


def naming(tx: Transaction, space: int, ids: Collection[str], kind: type[E]) -> list[Entry[E]]:
    """The events of one type that name any of the ids, oldest first."""
    if not ids:
        return []
    named = naming_subquery(FACTS if kind is FactRecorded else OTHERS, "id")
    rows = tx.rows(
        f"""SELECT r.* FROM (SELECT DISTINCT position AS wanted FROM unnest(%(ids)s::text[]) AS id,
                LATERAL {named} n WHERE type = %(type)s) found,
            LATERAL ({_RECORDS} AND e.position = wanted OFFSET 0) r ORDER BY wanted""",
        space=space,
        ids=strings(ids),
        type=kind.NAME,
    )
    return cast(list[Entry[E]], [decode(Record._make(row)) for row in rows])


def maybe_containing(tx: Transaction, space: int, kind: type[E], words: Collection[str]) -> list[tuple[int, bytes]]:
    """The positions and unchecked payloads of one type's events, recorded facts aside, that have all these lower-case
    ASCII words in any case, or may spell them in another way: with an escape, or a character that folds to ASCII."""
    return tx.rows(
        f"""SELECT e.position, body FROM echo.audit_event e, LATERAL (
                SELECT body, lower(convert_from(body, 'UTF8') COLLATE "C") AS text FROM echo.audit_payload p
                WHERE p.space = %(space)s AND p.position = e.position OFFSET 0) p
            WHERE e.space = %(space)s AND {OTHERS} AND type = %(type)s
            AND (text LIKE ALL (%(patterns)s::text[]) OR strpos(text, chr(92)) > 0
                 OR length(text) < length(body) AND (text ~ '[{FOLDS_TO_ASCII}]' OR text IS NOT NFKC NORMALIZED))
            ORDER BY e.position""",
        space=space,
        type=kind.NAME,
        patterns=strings([f"%{word}%" for word in words]),
    )


def sample(tx: Transaction, space: int, ids: Collection[str], ends: int) -> list[tuple[str, str, int, list[int]]]:
    """For each id and each type of event that names it, recorded facts aside: the id, the type, how many there are,
    and the positions of the first and the last few."""
    return tx.rows(
        f"""SELECT id, type, cardinality(found), found[:{ends:d}] || found[cardinality(found) - {ends:d} + 1:]
            FROM unnest(%(ids)s::text[]) AS id, LATERAL (
                SELECT type, array_agg(position ORDER BY position) AS found
                FROM {naming_subquery(OTHERS, "id")} e GROUP BY type) e""",
        space=space,
        ids=strings(ids),
    )


def facts_on(tx: Transaction, space: int, entity_id: str, limit: int) -> tuple[int, list[int]]:
    """How many recorded facts name an entity, and the positions of the newest."""
    ((count, positions),) = tx.rows(
        f"""SELECT count(*), (array_agg(position ORDER BY position DESC))[:{limit:d}]
            FROM {naming_subquery(FACTS, "%(id)s::text")} e""",
        space=space,
        id=entity_id,
    )
    return count, positions or []


def replacements(tx: Transaction, space: int, fact_id: str, limit: int, *, onward: bool) -> list[tuple[int, str]]:
    """The chain of replacements after or before a fact, nearest first: each link's position, and its far fact."""
    near, far = (1, 2) if onward else (2, 1)  # in `ids`, the fact comes before its successor
    return tx.rows(
        f"""WITH RECURSIVE link (position, fact) AS (
                SELECT 0::bigint, %(id)s::text COLLATE "C"
                UNION SELECT e.position, ids[{far}]
                FROM link, LATERAL {naming_subquery(OTHERS, "fact", "position, type, ids")} e
                WHERE type = 'fact_superseded' AND ids[{near}] = fact)
            SELECT * FROM link OFFSET 1 LIMIT {limit:d}""",
        space=space,
        id=fact_id,
    )


def summaries_above(tx: Transaction, space: int, fact_ids: Collection[str]) -> list[str]:
    """The summaries that any of these facts ever lay beneath, at any level."""
    rows = tx.rows(
        f"""WITH RECURSIVE up (id) AS (
                SELECT unnest(%(ids)s::text[]) COLLATE "C"
                UNION SELECT ids[1] FROM up, LATERAL {naming_subquery(OTHERS, "id", "type, ids")} e
                WHERE type = 'summary_formed')
            SELECT id FROM up WHERE starts_with(id, 's_')""",
        space=space,
        ids=strings(fact_ids),
    )
    return [summary for (summary,) in rows]


def spaces_naming(tx: Transaction, one_id: str, *, fact: bool) -> list[int]:
    """The spaces that know an id. The one statement here that is not confined to a space."""
    statement = f"""SELECT space FROM echo.audit_event
                    WHERE {FACTS if fact else OTHERS} AND ids @> ARRAY[%(id)s::text COLLATE "C"]"""
    return list({space for (space,) in tx.rows(statement, id=one_id)})


def expiring(tx: Transaction, space: int, after: Instant, until: Instant) -> list[str]:
    """The facts of the record versions whose expiry lies in a period."""
    rows = tx.rows(
        """SELECT ids[1] FROM echo.audit_event WHERE space = %(space)s AND type = 'record_written'
            AND (structure ->> 'expires_at')::bigint BETWEEN %(after)s + 1 AND %(until)s ORDER BY position + 0""",
        space=space,
        after=after,
        until=until,
    )
    return [fact for (fact,) in rows]


def fitting(tx: Transaction, space: int, first: int, last: int, payload_bytes: int) -> int:
    """The last position, from the first on, up to which the payloads fit in so many bytes. None of them is read."""
    beyond = tx.value(
        """SELECT position FROM (
               SELECT position, sum(octet_length(body)) OVER (ORDER BY position ROWS UNBOUNDED PRECEDING) AS total
               FROM echo.audit_payload WHERE space = %(space)s AND position BETWEEN %(first)s AND %(last)s) sizes
           WHERE total > %(most)s LIMIT 1""",
        space=space,
        first=first,
        last=last,
        most=payload_bytes,
    )
    return last if beyond is None else max(first, int(beyond) - 1)


def in_batches(tx: Transaction, space: int, positions: Sequence[int], payload_bytes: int) -> list[list[int]]:
    """The positions, cut into runs whose payloads fit in so many bytes, or are a single one. None of them is read."""
    statement = """SELECT wanted, size FROM unnest(%(positions)s::bigint[]) AS wanted, LATERAL (
                       SELECT octet_length(body) AS size FROM echo.audit_payload
                       WHERE space = %(space)s AND position = wanted OFFSET 0) p"""
    sizes: dict[int, int] = dict(tx.rows(statement, space=space, positions=integers(positions)))
    batches: list[list[int]] = []
    room = 0
    for position in positions:
        if (size := sizes.get(position, 0)) > room or not batches:
            batches.append([])
            room = payload_bytes
        batches[-1].append(position)
        room -= size
    return batches


def actors(tx: Transaction, space: int, ids: Collection[str]) -> dict[str, ActorIntroduced]:
    return {entry.event.actor_id: entry.event for entry in naming(tx, space, ids, ActorIntroduced)}


def count_cross_tool_saves(tx: Transaction, space: int) -> int:
    return int(
        tx.value(
            """SELECT count(*) FROM echo.audit_event
               WHERE space = %(space)s AND type = 'recall_saved' AND structure ->> 'cross_tool' = 'true'""",
            space=space,
        )
    )
