"""Writes about facts that exist: forgetting them, bringing them back, and recording that one helped."""

from collections.abc import Collection, Mapping, Sequence

from echo_memory.errors import NotFound
from echo_memory.events import FactRecorded, FactRestored, FactRetracted, RecallSaved
from echo_memory.log import ids, read, spaces
from echo_memory.log.spaces import SpaceName
from echo_memory.projections.graph import facts
from echo_memory.scopes import Caller
from echo_memory.storage.transaction import Transaction
from echo_memory.store import Store
from echo_memory.text.names import sentence_key
from echo_memory.writing.draft import Draft, write, write_together
from echo_memory.writing.requests import ForgetFacts, RecordRecallSave
from echo_memory.writing.results import Forgotten, SaveRecorded
from echo_memory.writing.twins import twins_of


def forget(store: Store, caller: Caller, request: ForgetFacts, *, every_agent: bool = False) -> Forgotten:
    """With `all`, the facts may lie in several spaces. The position is then that of the first fact's."""
    wanted, names = list(dict.fromkeys(request.fact_ids)), list(caller.readable(request.scope).values())
    if every_agent and not caller.remote:
        solo = [space.name for space in store.database.read(spaces.every) if space.name.kind == "solo"]
        names += [name for name in solo if name.owner == caller.user and name.org in ("", caller.org)]
    homes = store.database.read(lambda tx: _homes(tx, names, wanted))

    def decide(drafts: Mapping[SpaceName, Draft]) -> Forgotten:
        found = {key: fact for draft in drafts.values() for key, fact in facts.by_id(draft.graph, wanted).items()}
        if missing := [fact_id for fact_id in wanted if fact_id not in found or found[fact_id].erased]:
            raise _missing("fact_ids", missing)
        changing = [fact_id for fact_id in wanted if found[fact_id].retracted == request.restore]
        twins: dict[str, str] = {}
        if request.restore:
            for name, draft in drafts.items():
                twins |= twins_of(draft.graph, [found[fact_id] for fact_id in changing if homes[fact_id] == name])
        changing = [fact_id for fact_id in changing if fact_id not in twins]
        kind = FactRestored if request.restore else FactRetracted
        for fact_id in changing:
            drafts[homes[fact_id]].add(kind(fact_id=fact_id, reason=request.reason))
        return Forgotten(
            position=drafts[homes[wanted[0]]].position,
            forgotten=[] if request.restore else changing,
            restored=changing if request.restore else [],
            unchanged=[fact_id for fact_id in wanted if fact_id not in changing],
            held_as=twins,
        )

    return write_together(store, caller, homes.values(), decide)


def record_save(store: Store, caller: Caller, request: RecordRecallSave) -> SaveRecorded:
    names = caller.readable(request.scope).values()
    if not (homes := store.database.read(lambda tx: _homes(tx, names, [request.fact_id]))):
        raise _missing("fact_id", [request.fact_id])
    return write(store, caller, homes[request.fact_id], lambda draft: _record_save(draft, request))


def _record_save(draft: Draft, request: RecordRecallSave) -> SaveRecorded:
    tx, space, fact_id = draft.tx, draft.space, request.fact_id
    origins = read.naming(tx, space, [fact_id], FactRecorded)
    if not origins or origins[0].erased:
        raise _missing("fact_id", [fact_id])
    written_by = read.actors(tx, space, [origins[0].actor])[origins[0].actor].agent
    claimed = None if draft.caller.remote else request.recalled_by  # a token's holder is who the token says
    recalled_by = claimed or draft.caller.agent
    cross_tool = sentence_key(written_by) != sentence_key(recalled_by)
    notes = {sentence_key(entry.event.note) for entry in read.naming(tx, space, [fact_id], RecallSaved)}
    if new := sentence_key(request.note) not in notes:
        draft.add(RecallSaved(fact_id=fact_id, cross_tool=cross_tool, note=request.note, recalled_by=recalled_by))
        draft.flush()
    return SaveRecorded(new, not new, written_by, recalled_by, cross_tool, read.count_cross_tool_saves(tx, space))


def _homes(tx: Transaction, names: Collection[SpaceName], fact_ids: Sequence[str]) -> dict[str, SpaceName]:
    """Which of the spaces holds each fact. An entity's id would find every fact that names it, so it is left out."""
    wanted = [fact_id for fact_id in fact_ids if fact_id.startswith(ids.FACT)]
    return {
        entry.event.fact_id: name
        for name in names
        if (space := spaces.find(tx, name))
        for entry in read.naming(tx, space.id, wanted, FactRecorded)
    }


def _missing(field: str, fact_ids: Sequence[str]) -> NotFound:
    named = ", ".join(map(repr, fact_ids[:5]))
    return NotFound(f"{field}: no fact {named} in this scope: use the ids that query_memory gives, and their scope")
