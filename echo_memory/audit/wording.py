"""How each type of event is told, in the log and in stories."""

from echo_memory import events
from echo_memory.audit.mentions import Mentions, quoted
from echo_memory.instants import Instant, to_datetime
from echo_memory.text.dates import format_time

# By stored name, what an entry calls its event.
MUTATION_TYPES = {name: name for name in events.EVENT_TYPES} | {
    events.FactRecorded.NAME: "created",
    events.FactRetracted.NAME: "invalidated",
    events.EntityMerged.NAME: "entity_resolved",
    events.EntityKeptApart.NAME: "entity_resolved",
    events.PayloadsErased.NAME: "erased",
}
_BOOKKEEPING = (
    *(events.SpaceOpened, events.ActorIntroduced, events.ItemsImported, events.NotesChanged),
    *(events.FactsRecalled, events.FactsCooled),
)
SHOWN = [name for name, kind in events.EVENT_TYPES.items() if kind not in _BOOKKEEPING]  # the others only on request

_RESOLUTIONS: dict[events.Resolution, str] = {
    "new": "was new",
    "name": "was known by that name",
    "alias": "was known by an alias",
    "type": "was told from its namesakes by type",
    "oldest": "was the oldest of several with that name",
    "caller": "was chosen by the writer",
}
_RULES: dict[events.EndingRule, str] = {
    "supersedes": "the writer named it as superseded",
    "same_relation": "the writer said that the new fact replaces those with its source and relation",
    "same_edge": "the writer said that the new fact replaces those with its source, relation and target",
    "later_fact": "it was written as history, and the other fact is dated later",
    "rewritten": "the same record or link was written again",
}
_GROUPINGS: dict[events.Grouping, str] = {
    "entity": "they concern one entity",
    "community": "their entities are closely linked",
    "topic": "they share a topic",
    "time": "they were written at about the same time",
}


def when(time: Instant) -> str:
    return format_time(to_datetime(time).replace(microsecond=0)).removesuffix("T00:00:00Z")


def counted(number: int, singular: str, plural: str = "") -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def sentence(event: events.Event, names: Mentions) -> str:
    """What its actor did."""
    fact, entity = names.fact, names.entity
    match e := event:
        case events.FactRecorded():
            since = f", true since {when(e.valid_from)}" if e.dated else ""
            return f"recorded {fact(e.fact_id)}{_occasion(e)}{since}. Its {_resolved(e)}"
        case events.FactRestated():
            date = f", dating it {when(e.stated_at)}" if e.dated else ""
            return f"said {fact(e.fact_id)} again{_occasion(e)}{date}"
        case events.FactSuperseded():
            why = f"as of {when(e.valid_to)}, because {_RULES[e.rule]}"
            return f"replaced {fact(e.fact_id)} with {fact(e.successor_id)} {why}"
        case events.FactRetracted():
            return f"retracted {fact(e.fact_id)}{_because(e.reason)}"
        case events.FactRestored():
            return f"brought back {fact(e.fact_id)}{_because(e.reason)}"
        case events.RecordWritten():
            return _record_written(e)
        case events.LinkMade():
            return f"made {fact(e.fact_id)} a link between records, as the source {e.source}"
        case events.RecallSaved():
            recaller, note = e.recalled_by and f" by {e.recalled_by}", e.note and f": “{e.note}”"
            return f"noted that the recall of {fact(e.fact_id)}{recaller} spared the user from explaining again{note}"
        case events.FactsRecalled():
            return f"recalled {counted(len(e.fact_ids), 'fact')}"
        case events.FactsCooled():
            found = f", and found {counted(len(e.fact_ids), 'fact')} cold after use" if e.fact_ids else ""
            return f"looked up to position {e.examined} for facts that are cold on {when(e.cold_at)}{found}"
        case events.SummaryFormed():
            return f"gathered {members(e)} into the summary {e.summary_id}, because {_GROUPINGS[e.grouped_by]}"
        case events.SummaryWorded():  # not quoted: the wording may state a fact that has ended since
            return f"worded the summary {e.summary_id}"
        case events.EntityCreated():
            kind = e.entity_type and f" of type {quoted(e.entity_type)}"
            namesake = ", saying that it is not the one that already had this name" if e.namesake else ""
            return f"added the entity {entity(e.entity_id)}{kind}{namesake}"
        case events.AliasAdded():
            return f"gave {entity(e.entity_id)} {f'the alias {quoted(e.alias)}' if e.alias else 'an alias'}"
        case events.EntityMerged():
            return f"merged {entity(e.entity_id)} into {entity(e.parent_id)}{_because(e.reason)}"
        case events.EntityKeptApart():
            others = ", ".join(map(entity, e.other_ids)) or "any other entity"
            return f"said that {entity(e.entity_id)} is not {others}{_because(e.reason)}"
        case events.EntitySplit():
            return f"split {entity(e.entity_id)} from {entity(e.parent_id)}{_because(e.reason)}"
        case events.SpaceOpened():
            return f"opened this {e.kind} memory"
        case events.SpaceAttached():
            return f"attached this memory to the organisation {quoted(e.org)}"
        case events.ActorIntroduced():
            return f"wrote here for the first time, as actor {e.actor_id}"
        case events.TokenGranted():
            return f"granted token {e.token_id} to {quoted(e.user)}"
        case events.TokenRevoked():
            return f"revoked token {e.token_id}{_because(e.reason)}"
        case events.ItemsImported():
            return f"imported {counted(len(e.fingerprints), 'item')}"
        case events.DocumentQueued():
            return f"queued the memory file {quoted(e.path) if e.path else '[erased]'} ({e.document_id})"
        case events.DocumentIngested():
            return f"marked the memory file {e.document_id} as ingested"
        case events.DocumentRemoved():
            return f"found that the memory file {e.document_id} no longer exists"
        case events.NotesChanged():
            change = "new in" if e.present else "gone from"
            return f"found {counted(len(e.facts), 'note')} {change} the memory file {e.document_id}"
        case events.PayloadsErased():
            what = f"{counted(len(e.fact_ids), 'fact')} and {counted(len(e.entity_ids), 'entity', 'entities')}"
            what = {"scope": "the whole scope", "document": "a memory file's path"}.get(e.extent, what)
            return f"erased the text of {what}{_because(e.reason)}"
    raise NotImplementedError(f"{event.NAME} has no sentence")


def members(event: events.SummaryFormed) -> str:
    kinds = ("cold fact", "cold facts") if event.level == 1 else ("cold summary", "cold summaries")
    return counted(len(event.member_ids), *kinds)


def _because(reason: str) -> str:
    return reason and f", giving the reason “{reason}”"


def _occasion(event: events.FactRecorded | events.FactRestated) -> str:
    session = event.session_id and f" in session {quoted(event.session_id)}"
    return session + (event.project and f" of project {quoted(event.project)}")


def _resolved(event: events.FactRecorded) -> str:
    ends = [("source", event.source_id, event.source_name, event.source_mention, event.source_by)]
    if event.target_id != event.source_id:
        ends.append(("target", event.target_id, event.target_name, event.target_mention, event.target_by))
    return "; its ".join(
        f"{role} {f'{quoted(name)} ({entity})' if name else entity}"
        f"{f', written {quoted(mention)},' if mention else ''} {_RESOLUTIONS[by]}"
        for role, entity, name, mention, by in ends
    )


def _record_written(event: events.RecordWritten) -> str:
    key = event.key and f" {quoted(f'{event.entity_type} / {event.entity_name} / {event.key}')}"
    value = event.value and f", with the value {quoted(event.value)}"
    expiry = "never expires" if event.expires_at is None else f"expires on {when(event.expires_at)}"
    return (
        f"wrote version {event.version} of the record{key} ({event.record_id}) as the source {event.source}{value}. "
        f"It is the fact {event.fact_id}, and {expiry}"
    )
