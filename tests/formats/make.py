"""Freezes the format that this version writes: `python -m tests.formats.make tests/formats/N`.

The folder gets an archive with every event type, a checkpoint of it, and the replies to some questions.
"""

import json
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from echo_memory import Memory
from echo_memory.importers.sources import open_source
from echo_memory.replies import to_json
from echo_memory.storage.embedded import EmbeddedServer
from echo_memory.writing.imports import Line
from tests.consolidation.cold import fill, later
from tests.formats.asking import IDENTITY, ask
from tests.support import episode, fact, write

AWKWARD = 'Zoë said "缓存\\n" \t\x7f\u2028 😀 <b>%s</b>'
CENTURY = 100 * 365 * 86_400


def write_facts(memory):
    """Returns the ids of facts that each have another story."""

    def one(*item, when=None, **more):
        return write(memory, fact(*item, **more), occurred_at=when).edges_created[0]

    stripe = one("Billing uses Stripe", target="Stripe", when="2024-01-10")
    write(memory, fact("Billing uses Stripe", target="Stripe"), occurred_at="2024-03-01")
    adyen = one("Billing uses Adyen", target="Adyen", replaces="same_relation", when="2025-06-01")
    one("Rising fees led to the migration", "fees", "led_to", "migration", confidence="inferred")
    forgotten, back = one("Deploys happen on Fridays", "deploys"), one(AWKWARD, "Zoë", "said")
    memory.forget_facts("shared", [forgotten, back], "thought wrong")
    memory.forget_facts("shared", [back], "it was right", restore=True)
    memory.record_recall_save("shared", adyen, "spared a question", recalled_by="reviewer")
    erased = one("The vault code is zanzibar", "vault")
    memory.operator.erase(erased, reason="request 4711")
    memory.import_lines([Line(1, episode(fact("Invoices go out monthly", "invoices")))])
    write(memory, fact("My own note on tabs", "editor"), scope="solo")
    return [stripe, adyen, forgotten, back, erased]


def write_entities(memory):
    write(memory, fact("Postgres holds the orders", "Postgres"), fact("PostgreSQL is at version 18", "PostgreSQL"))
    write(
        memory,
        fact("Postgres has a replica", "pg"),
        entities=[{"name": "Postgres", "type": "thing", "aliases": ["pg"]}],
    )
    memory.merge_entities("shared", "Postgres", "PostgreSQL", "one database")
    memory.merge_entities("shared", "Stripe", "Adyen", "a mistake")
    memory.split_entity("shared", "Stripe", "two firms")
    apart = {"Stripes": {"resolved_to": "new", "rationale": "a pattern"}}
    write(memory, fact("The logo has stripes", "Stripes"), entity_resolutions=apart)


def write_records(memory):
    memory.shared_memory_upsert("client", "Globex", "plan", {"name": "basic"})
    memory.shared_memory_upsert("client", "Globex", "plan", {"name": "gold", "seats": 2**40, "rate": 0.1}, {"by": "é"})
    memory.shared_memory_write("client", "Globex", "contact", "Hank", ttl=CENTURY)
    memory.shared_memory_write("client", "Globex", "trial", True)
    memory.shared_memory_flush("client", "Globex", "trial", confirm=True)
    memory.shared_memory_link("client", "Globex", "client", "Initech", "related_to", metadata={"since": 2020})


def import_notes(memory, folder):
    def run():
        with open_source(folder, partial(memory.documents.paths_from, "shared")) as source:
            memory.import_lines(source.items)

    folder.mkdir()
    (folder / "CLAUDE.md").write_text("- Use ruff\n- Use black\n")
    (folder / "AGENTS.md").write_text("- Ask first\n")
    run()
    memory.mark_ingested([str(folder / "CLAUDE.md")], "s2")
    (folder / "CLAUDE.md").write_text("- Use ruff\n")
    (folder / "AGENTS.md").unlink()
    run()


def recording_time(memory, fact_id):
    return memory.get_audit_log("shared", fact_id=fact_id).entries[0].timestamp.isoformat()


def live(memory, scratch):
    """Write the history, and return the questions to ask of it."""
    fill(memory, ["search"])
    memory.query_memory("shared", "search-part3", top_k=1)
    memory.consolidate(now=later())
    summary = memory.write_summary("shared").summary_id
    memory.write_summary("shared", summary, "Search depends on eight parts.")
    facts = write_facts(memory)
    write_entities(memory)
    write_records(memory)
    import_notes(memory, scratch / "notes")
    memory.access.create_token(user="grace", agent="bot", org="acme", teams=["pay"], expires="2200-01-01")
    memory.access.revoke_token(memory.access.create_token(user="eve", agent="bot").token, "she left")
    memory.access.attach("acme")

    shared, globex = {"scope": "shared"}, {"entity_type": "client", "entity_name": "Globex"}
    postgres = memory.list_entities("shared", "Postgres").entities[0].node_id
    recorded_at, replaced_at = (recording_time(memory, each) for each in facts[:2])
    return [
        *(("auditor.why", {"id": each}) for each in (*facts, postgres, summary)),
        *(("auditor.replay", shared | {"until": until}) for until in (30, None)),
        ("get_audit_log", shared | {"since": replaced_at, "limit": 20}),
        ("get_audit_log", shared | {"fact_id": facts[0]}),
        ("list_entities", shared),
        *(("shared_memory_read", globex | {"key": key}) for key in ("plan", "contact", "trial")),
        ("shared_memory_read", globex | {"key": "plan", "version": 1}),
        ("shared_memory_get_links", globex),
        ("pending_documents", {}),
        ("access.tokens", {}),
        # These come last, as what they recall is logged.
        *(("query_memory", shared | {"query": query, "top_k": 1}) for query in ("Stripe", "缓存", "zanzibar")),
        ("query_memory", shared | {"query": "how often are customers sent their invoice", "top_k": 1}),
        ("query_memory", shared | {"about": "billing", "valid_at": "2024-06-01"}),
        *(("query_memory", shared | {"about": "billing", "as_of": time}) for time in (recorded_at, replaced_at)),
        ("query_memory", shared | {"about": "pg"}),
        ("query_memory", shared | {"summary_id": summary}),
        ("query_memory", {"scope": "solo", "digest": True}),
        ("trace_cause", shared | {"subject": "migration"}),
    ]


def make(folder):
    folder.mkdir()  # a frozen format is never made again
    with TemporaryDirectory() as home:
        try:
            with Memory(home=home, database_url="", **IDENTITY | {"org_id": ""}) as memory:
                questions = live(memory, Path(home))
                memory.backups.backup(folder / "log.jsonl.gz")
                (folder / "checkpoint.json").write_text(to_json(memory.verifier.checkpoint()) + "\n")
            with Memory(home=home, database_url="", **IDENTITY) as memory:
                answers = [{"method": m, "arguments": a, "reply": ask(memory, m, a)} for m, a in questions]
            (folder / "answers.jsonl").write_text("".join(json.dumps(each) + "\n" for each in answers))
        finally:
            EmbeddedServer(Path(home)).stop()


if __name__ == "__main__":
    make(Path(sys.argv[1]))
