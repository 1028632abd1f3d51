"""The `status` operation: where each space's log ends, and how far its projections have come."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from psycopg import pq
from psycopg.conninfo import conninfo_to_dict

from echo_memory.log.spaces import Space
from echo_memory.projections.heat import HEAT
from echo_memory.projections.projection import Projection
from echo_memory.projections.summaries import SUMMARIES
from echo_memory.storage.transaction import Row, Transaction, integers
from echo_memory.store import Store


@dataclass(frozen=True, slots=True)
class ProjectionStatus:
    name: str
    state: str  # live, building, outdated or missing: the last two are rebuilt when they are next needed
    position: int
    lag: int  # in events
    model: str | None = None
    halted: str | None = None


@dataclass(frozen=True, slots=True)
class Consolidation:
    summaries: int
    consolidated: int  # facts in a summary that is in no higher one
    archived: int  # facts further down
    in_use: int  # facts that were used since they were last found cold, in a summary or not


@dataclass(frozen=True, slots=True, kw_only=True)
class SpaceStatus:
    space: int
    scope: str
    org: str = ""
    owner: str
    agent: str = ""
    position: int
    projections: list[ProjectionStatus]
    consolidation: Consolidation


@dataclass(frozen=True, slots=True)
class Status:
    database_url: str
    embedded: bool
    model: str  # for new spaces
    spaces: list[SpaceStatus]


# Three statements cover any number of spaces.
_GENERATIONS = """
    SELECT h.space, h.position, projection, version, state, g.position, model, halted
    FROM echo.head h LEFT JOIN echo.generation g ON g.space = h.space AND state <> 'retired'
    WHERE h.space = ANY(%(spaces)s::bigint[]) ORDER BY generation"""
_OF_LIVE = """
    JOIN echo.generation USING (space, generation)
    WHERE space = ANY(%(spaces)s::bigint[]) AND projection = %(projection)s AND state = 'live'"""
_SUMMARIES = f"""
    SELECT space, count(*), coalesce(sum(facts) FILTER (WHERE level = 1 AND parent IS NULL), 0)::bigint,
           coalesce(sum(facts) FILTER (WHERE level = 1 AND parent IS NOT NULL), 0)::bigint
    FROM echo.summary {_OF_LIVE} AND facts > 0 GROUP BY space"""
_IN_USE = f"SELECT space, count(*) FROM echo.heat {_OF_LIVE} AND hot GROUP BY space"


def read_status(store: Store, spaces: Sequence[Space]) -> Status:
    found = store.database.read(lambda tx: list(_of_spaces(store, tx, spaces)))
    return Status(without_secrets(store.database.url()), bool(store.database.embedded), store.settings.model, found)


def _of_spaces(store: Store, tx: Transaction, spaces: Sequence[Space]) -> Iterator[SpaceStatus]:
    ids = integers(space.id for space in spaces)
    heads: dict[int, int] = {}
    found: defaultdict[tuple[int, str], list[Row]] = defaultdict(list)
    for row in tx.rows(_GENERATIONS, spaces=ids):
        heads[row[0]] = row[1]
        found[row[0], row[2]].append(row[3:])
    summaries = {row[0]: row[1:] for row in tx.rows(_SUMMARIES, spaces=ids, projection=SUMMARIES.name)}
    in_use = {row[0]: row[1] for row in tx.rows(_IN_USE, spaces=ids, projection=HEAT.name)}
    for space in spaces:
        head, name = heads.get(space.id, 0), space.name
        count, consolidated, archived = summaries.get(space.id, (0, 0, 0))
        yield SpaceStatus(
            space=space.id,
            scope=name.kind,
            org=name.org,
            owner=name.owner,
            agent=name.agent,
            position=head,
            projections=[one for each in store.projections for one in _of(each, found[space.id, each.name], head)],
            consolidation=Consolidation(count, consolidated, archived, in_use.get(space.id, 0)),
        )


def _of(projection: Projection, generations: Sequence[Row], head: int) -> Iterator[ProjectionStatus]:
    if not generations:
        yield ProjectionStatus(projection.name, "missing", 0, head)
    for version, state, position, model, halted in generations:
        state = "outdated" if version < projection.version else state
        yield ProjectionStatus(projection.name, state, position, head - position, model, halted)


def without_secrets(url: str) -> str:
    """A URL for the same database, made from what libpq reads in any of its spellings."""
    # libpq marks its passwords, but not the keys that can stand in for one.
    secret = {option.keyword.decode() for option in pq.Conninfo.get_defaults() if option.dispchar == b"*"}
    secret |= {"scram_client_key", "scram_server_key"}
    parts = {name: str(value) for name, value in conninfo_to_dict(url).items() if name not in secret}
    user = quote(parts.pop("user"), safe="") + "@" if "user" in parts else ""
    host = ""
    if (name := parts.get("host")) and quote(name, safe="") == name:  # not a socket, a list or an IPv6 address
        host = parts.pop("host") + (f":{parts.pop('port')}" if "port" in parts else "")
    path = quote(parts.pop("dbname", ""), safe="")
    return f"postgresql://{user}{host}/{path}" + ("?" + urlencode(parts, safe="/", quote_via=quote) if parts else "")
