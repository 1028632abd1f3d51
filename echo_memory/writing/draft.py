"""The write path: lock a space, decide on events, append them and project them, all in one transaction."""

from collections.abc import Callable, Collection, Iterable
from contextlib import nullcontext
from typing import TypeVar

from echo_memory.events import ActorIntroduced, Event, PayloadsErased, SpaceOpened
from echo_memory.log import append, ids, spaces
from echo_memory.log.format import Entry
from echo_memory.log.spaces import Space, SpaceName
from echo_memory.projections import runner
from echo_memory.projections.graph import actors
from echo_memory.scopes import Caller
from echo_memory.storage.transaction import Transaction
from echo_memory.store import Store
from echo_memory.writing import sources

T = TypeVar("T")
E = TypeVar("E", bound=Event)

FEW_EVENTS = 4  # beyond this, a COPY for each table beats an INSERT for each row


class Draft:
    """Events that have been decided on. The graph shows them only after `flush`."""

    def __init__(self, store: Store, tx: Transaction, space: int, caller: Caller) -> None:
        self._store = store
        self._head = append.lock(tx, space)
        self.tx = tx
        self.space = space
        self.caller = caller
        self.live = store.live(tx, space, self._head.position)
        self.graph = self.live.graph
        self.now = self._head.now
        self._actor = actors.find(self.graph, caller.user, caller.agent)
        self._entries: list[Entry[Event]] = []
        self._touched: set[object] = set()

    @property
    def position(self) -> int:
        """Of the last event so far."""
        return self._head.position + len(self._entries)

    def next_position(self) -> int:
        """Of the event that is added next."""
        self._introduced()
        return self.position + 1

    def add(self, event: E) -> Entry[E]:
        actor = self._introduced()
        entry = Entry(self.space, self.position + 1, self.now, actor, event)
        self._entries.append(entry)
        return entry

    def touch(self, look_ups: Iterable[object]) -> None:
        """Note the look-ups in the graph whose answers the events so far have changed."""
        self._touched.update(look_ups)

    def open(self, name: SpaceName) -> None:
        """Begin a new space's log."""
        self._actor = ids.new_id(ids.ACTOR)
        self.add(SpaceOpened(kind=name.kind, org=name.org, owner=name.owner, agent=name.agent))
        self.add(self._introduction(self._actor))

    def flush(self) -> None:
        if not self._entries:
            return
        entries, self._entries, self._touched = self._entries, [], set()
        sources.check_changes(self.graph, self.caller, (entry.event for entry in entries))
        few_rows = len(entries) <= FEW_EVENTS and not any(isinstance(each.event, PayloadsErased) for each in entries)
        with self.tx.pipelined() if few_rows else nullcontext():
            append.append(self.tx, self._head, entries)
            for projection in self._store.projections:
                if projection.inline:
                    runner.apply(projection, self.live.generations[projection.name], entries)

    def flush_if_touched(self, about_to_read: Collection[object]) -> None:
        """Lets an import put many episodes into one append, as long as none depends on another."""
        if not self._touched.isdisjoint(about_to_read):
            self.flush()

    def _introduced(self) -> str:
        """The caller's actor id, which the log is told of before its first event."""
        if self._actor is None:
            self._actor = ids.new_id(ids.ACTOR)
            self.add(self._introduction(self._actor))
        return self._actor

    def _introduction(self, actor: str) -> ActorIntroduced:
        return ActorIntroduced(actor_id=actor, user=self.caller.user, agent=self.caller.agent)


def write(store: Store, caller: Caller, name: SpaceName, decide: Callable[[Draft], T]) -> T:
    """Store all that `decide` adds or, if it raises, nothing. It may be called again after a lost connection."""
    return write_together(store, caller, [name], lambda drafts: decide(drafts[name]))


def write_together(
    store: Store, caller: Caller, names: Iterable[SpaceName], decide: Callable[[dict[SpaceName, Draft]], T]
) -> T:
    """As `write`, to several spaces in one transaction."""
    ordered = sorted(set(names), key=repr)  # all writers lock in one order, so that no two wait for each other

    def work(tx: Transaction) -> tuple[list[int], T]:
        drafts = {name: _begin(store, tx, caller, name) for name in ordered}
        result = decide(drafts)
        for draft in drafts.values():
            draft.flush()
        return [draft.space for draft in drafts.values()], result

    written, result = store.write(work)
    for space in written:
        store.notify(space)
    return result


def _begin(store: Store, tx: Transaction, caller: Caller, name: SpaceName) -> Draft:
    while not (space := spaces.find(tx, name)):  # another writer may be opening it
        if spaces.add(tx, space := Space(ids.new_space_id(), name)):
            store.open_space(tx, space.id)
            draft = Draft(store, tx, space.id, caller)
            draft.open(name)
            return draft
    return Draft(store, tx, space.id, caller)
