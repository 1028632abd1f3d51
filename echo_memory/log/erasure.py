"""Finding the events that still hold text, and deleting it. Nothing else ever removes a row of the log."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from echo_memory.events import (
    ActorIntroduced,
    DocumentQueued,
    EntityCreated,
    Event,
    FactRecorded,
    PayloadsErased,
    RecordWritten,
    SpaceAttached,
    SpaceOpened,
)
from echo_memory.log.format import Entry, damaged
from echo_memory.log.read import FACTS, OTHERS, naming_subquery
from echo_memory.storage.transaction import Transaction, integers, strings

# Whose the space is, who acted in it and why they erased: without these, an erasure could not be explained.
_KEPT = strings(kind.NAME for kind in (SpaceOpened, SpaceAttached, ActorIntroduced, PayloadsErased))
_IDS_AT_ONCE = 200  # each row found is compared with every id asked for
_HAS_TEXT = "(SELECT true FROM echo.audit_payload p WHERE p.space = %(space)s AND p.position = e.position)"


class Holder(NamedTuple):
    """An event that holds text."""

    position: int
    type: str
    ids: list[str]  # that of the fact or entity that it made comes first


def delete_payloads(tx: Transaction, space: int, positions: Iterable[int]) -> int:
    """The caller stores, in the same transaction, a `PayloadsErased` that lists these positions."""
    tx.execute("SET LOCAL echo.erasing = on")  # the append-only trigger asks for it
    deleted = tx.execute(
        "DELETE FROM echo.audit_payload WHERE space = %(space)s AND position = ANY(%(positions)s::bigint[])",
        space=space,
        positions=integers(positions),
    )
    tx.execute("SET LOCAL echo.erasing = off")
    return deleted


def refuse_lost_payloads(tx: Transaction, space: int, entries: Iterable[Entry[Event]]) -> None:
    """Text that is missing although no erasure lists it must not pass for erased: memory would change unseen."""
    if not (textless := [entry.position for entry in entries if entry.erased]):
        return
    # Nearly all text goes with a fact or an entity, whose erasure an index finds. Only the rest has every erasure read.
    rows = tx.rows(
        f"""SELECT position FROM echo.audit_event e
            WHERE space = %(space)s AND position = ANY(%(positions)s::bigint[]) AND (
                SELECT count(*) FROM {naming_subquery(OTHERS, "e.ids[1]")} later
                WHERE type = '{PayloadsErased.NAME}' AND later.position > e.position) = 0""",
        space=space,
        positions=integers(textless),
    )
    lost = rows and tx.value(
        f"""SELECT min(position) FROM (
                SELECT unnest(%(positions)s::bigint[]) AS position
                EXCEPT SELECT json_array_elements_text(structure -> 'positions')::bigint FROM echo.audit_event
                       WHERE space = %(space)s AND type = '{PayloadsErased.NAME}') lost""",
        space=space,
        positions=integers(position for (position,) in rows),
    )
    if lost:
        raise damaged(lost, "the payload is missing, and no erasure accounts for it")


def space_of(tx: Transaction, made_id: str, spaces: Iterable[int]) -> int | None:
    """The one of these spaces in which a fact, an entity, a record or a document was made, even if it is erased."""
    statement = f"""SELECT (SELECT count(*) FROM echo.audit_event WHERE space = %(space)s AND {OTHERS}
                            AND ids @> ARRAY[%(id)s::text]
                            AND type || '' IN ('{EntityCreated.NAME}', '{RecordWritten.NAME}',
                                               '{DocumentQueued.NAME}')) > 0
                        OR (SELECT count(*) FROM echo.audit_event WHERE space = %(space)s AND {FACTS}
                            AND ids @> ARRAY[%(id)s::text]) > 0"""
    return next((space for space in spaces if tx.value(statement, space=space, id=made_id)), None)


def every_holder(tx: Transaction, space: int) -> list[Holder]:
    statement = f"""SELECT position, type, ids[:1] FROM echo.audit_event e
                    WHERE space = %(space)s AND type <> ALL(%(kept)s::text[]) AND {_HAS_TEXT}"""
    return list(map(Holder._make, tx.rows(statement, space=space, kept=_KEPT)))


def facts_naming(tx: Transaction, space: int, ids: Collection[str]) -> list[Holder]:
    return _naming(tx, space, ids, FACTS)


def versions_named(tx: Transaction, space: int, made_id: str) -> list[str]:
    """The facts of the record versions that a record's or a fact's id names, and of the links that they made."""
    statement = f"""SELECT ids[1], structure -> 'links' FROM echo.audit_event WHERE space = %(space)s AND {OTHERS}
                    AND ids @> ARRAY[%(id)s::text] AND type || '' = '{RecordWritten.NAME}'"""
    return [fact for own, links in tx.rows(statement, space=space, id=made_id) for fact in (own, *links)]


def others_naming(tx: Transaction, space: int, ids: Collection[str]) -> list[Holder]:
    """The events of any type, also one added later, whose text hangs on these facts or entities."""
    return _naming(tx, space, ids, OTHERS)


def _naming(tx: Transaction, space: int, ids: Collection[str], index: str) -> list[Holder]:
    statement = f"""SELECT position, type, ids FROM echo.audit_event e
                    WHERE space = %(space)s AND {index} AND ids && %(ids)s::text[]
                      AND type <> ALL(%(kept)s::text[]) AND {_HAS_TEXT}"""
    wanted = list(ids)
    found: dict[int, Holder] = {}
    for start in range(0, len(wanted), _IDS_AT_ONCE):
        rows = tx.rows(statement, space=space, ids=strings(wanted[start : start + _IDS_AT_ONCE]), kept=_KEPT)
        found |= {row[0]: Holder(*row) for row in rows}
    return list(found.values())


def without_more_facts(tx: Transaction, space: int, counts: Mapping[str, int]) -> set[str]:
    """Of some entities, those named by no more than so many facts each that are not erased, current or not."""
    rows = tx.rows(
        f"""SELECT id FROM unnest(%(ids)s::text[], %(counts)s::bigint[]) AS c (id, most), LATERAL (
                SELECT count(*) AS beyond FROM (
                    SELECT FROM {naming_subquery(FACTS, "id")} e WHERE {_HAS_TEXT} OFFSET most LIMIT 1) one) f
            WHERE beyond = 0""",
        space=space,
        ids=strings(counts),
        counts=integers(counts.values()),
    )
    return {entity for (entity,) in rows}


def made_by(holders: Iterable[Holder], kind: type[FactRecorded | EntityCreated]) -> list[str]:
    return [holder.ids[0] for holder in holders if holder.type == kind.NAME]
