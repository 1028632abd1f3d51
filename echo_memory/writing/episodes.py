"""Writing an episode: resolve its names, state its facts, end what they replace, and advise."""

from echo_memory.errors import InvalidInput
from echo_memory.instants import SECOND, to_datetime
from echo_memory.text.dates import format_time
from echo_memory.writing import advice, claims
from echo_memory.writing.claims import Claim, Occasion
from echo_memory.writing.draft import Draft
from echo_memory.writing.endings import Endings, named_facts, refuse_circles
from echo_memory.writing.requests import WriteEpisode
from echo_memory.writing.resolution import Resolver
from echo_memory.writing.results import Written

CLOCK_SKEW = 300 * SECOND


def write_episode(draft: Draft, episode: WriteEpisode, importing: Resolver | None = None) -> Written:
    """An import has one resolver for all the episodes of a draft, and gets no advice."""
    before = draft.position
    occasion = _occasion(draft, episode)
    cast = (importing or Resolver(draft)).resolve(episode)
    named = named_facts(draft, episode.facts)
    given = [Claim.of(fact, cast) for fact in episode.facts]
    slots = [claim.slot for claim in given if claim.given.replaces]
    draft.flush_if_touched([(slot.relation_hash, source) for slot in slots for source in slot.sources])
    statements = claims.state(draft, given, occasion, named)
    if named:
        refuse_circles(statements, named)

    endings = Endings(draft, occasion, statements)
    for statement in statements:
        endings.supersede(statement, named)
    for statement in statements:
        if rule := statement.claim.given.replaces:
            endings.replace(statement, rule)

    conflicts, ambiguous = [], cast.ambiguous
    if not importing:
        unmarked = [(s.fact, s.claim.slot) for s in statements if s.fact.current and not s.claim.given.replaces]
        settled = endings.ended.union(statement.fact.id for statement in statements)
        conflicts = advice.possible_conflicts(endings.spared + advice.rivals(draft.graph, unmarked, settled))
        if cast.created and not episode.assume_new:
            draft.flush()  # so that the episode's own entities are compared with one another too
            ambiguous += advice.near_matches(draft.graph, cast.created)
    return Written(
        stored=draft.position > before,
        position=draft.position,
        edges_created=[statement.fact.id for statement in statements if statement.new],
        restated=list(dict.fromkeys(statement.fact.id for statement in statements if not statement.new)),
        superseded=endings.superseded,
        ambiguous_entities=ambiguous,
        backfilled=endings.backfilled,
        possible_conflicts=conflicts,
        truncated=endings.truncated,
    )


def _occasion(draft: Draft, episode: WriteEpisode) -> Occasion:
    time = draft.now if episode.occurred_at is None else episode.occurred_at
    if time > draft.now + CLOCK_SKEW:
        raise InvalidInput(
            f"occurred_at: {format_time(to_datetime(time))} is in the future: give the time at which the facts "
            "became true, and put a planned date in the sentence"
        )
    dated = episode.occurred_at is not None
    return Occasion(episode.session_id, draft.caller.project or "", min(time, draft.now), dated)
