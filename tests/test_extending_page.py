"""The event and the projection of the page on extending work as printed."""

from echo_memory import events
from echo_memory.projections import heat
from echo_memory.storage import migrate
from echo_memory.writing import remarks
from tests.rows import live_rows, rebuilt_rows
from tests.support import fact, write
from tests.test_manual import ROOT
from tests.test_manual_examples import examples


def test_pins_are_projected_rebuilt_and_erased(memory, sql, monkeypatch):
    event, decision, table, projection = (code for _, code, _ in examples(ROOT / "docs/extending.md"))
    names = vars(remarks) | vars(heat) | vars(events)  # the imports that the page leaves out
    exec(event + decision + projection, names)
    monkeypatch.setitem(events.EVENT_TYPES, "fact_pinned", names["FactPinned"])
    kept, secret = write(memory, fact("Billing uses Adyen"), fact("The vault is shut", "vault")).edges_created
    for _ in range(2):
        with migrate.changing_schema(sql):
            sql.execute(f"DO $$ BEGIN {table} END $$")
    memory._store.projections += (names["PINS"],)

    memory._write("shared", lambda draft: names["pin"](draft, kept, "often asked"))
    space = memory._write("shared", lambda draft: names["pin"](draft, secret, "the code is zanzibar") or draft.space)
    memory._store.catch_up(space, only=[names["PINS"]])
    assert len(live_rows(memory, names=["pins"])["pin"]) == 2

    memory.operator.erase(secret, reason="asked")
    rows = live_rows(memory, names=["pins"])
    assert ["often asked" in row for row in rows["pin"]] == [True]
    assert rows == rebuilt_rows(memory, names=["pins"])
    assert memory.verifier.verify().ok
