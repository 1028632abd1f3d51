"""Rows for the tools of both toolsets, with the commands and web requests that do the same."""

from echo_memory.writing.documents import Document
from tests.benchmarks.everything.data import (
    AGENT,
    CHAIN,
    HUB,
    LANGUAGES,
    OUTAGE,
    RECORD_HUB,
    REFRAIN,
    VERBS,
    VERSIONED,
    episode,
)
from tests.benchmarks.everything.homes import SMALL_PROJECT
from tests.benchmarks.everything.row import Row

RECALL, SEARCH = "recall -- {query}", "search?scope=shared&query={query}"
REMEMBER = "remember {facts[0][fact]} --source {facts[0][source]} --relation {facts[0][relation_type]}"
OFFICE = {"entity_type": "client", "entity_name": RECORD_HUB}


def query(case, given, cli=RECALL, finds="facts", **more):
    return Row("query_memory", case, given, cli, finds=finds, **more)


def asking(case, shape, **more):
    return query(case, lambda s: {"query": s.question(shape)}, **more)


def explain(case, fact_id, **more):
    web = "story?scope=shared&fact_id={fact_id}"
    return Row("explain_fact", case, lambda s: {"fact_id": fact_id(s)}, "why {fact_id}", web, **more)


def trace(case, subject, **more):
    cli = "trace-cause {subject} --max-hops 6"
    web = "causes?scope=shared&subject={subject}"
    return Row("trace_cause", case, lambda s: {"subject": subject(s), "max_hops": 6}, cli, web, **more)


def write(case, facts, cli=None, finds="edges_created", **more):
    return Row("write_episode", case, lambda s: episode("timed", facts(s)), cli, finds=finds, **more)


def record(name, case="", given=lambda _: {}, **more):
    return Row(f"shared_memory_{name}", case, given, **more)


def company(stage, prefix=""):
    return {f"{prefix}entity_type": "client", f"{prefix}entity_name": stage.company()}


def long_query(script, words):
    return lambda s: {"query": LANGUAGES[script].say(s.new.chance, words)[:4_000]}


def pair(stage):
    stored = stage.stored("hub")
    return {"about": [stored["source"], stored["target"]]}


def new_record(stage):
    return {"entity_type": "client", "entity_name": f"firm {stage.serial()}", "key": "k", "value": stage.new.value()}


def flushable(stage):
    stage.memory.shared_memory_write(**(made := new_record(stage)))
    return {"entity_type": "client", "entity_name": made["entity_name"]}


def new_link(stage):
    ends = company(stage, "target_") | {"source_entity_type": "client", "source_entity_name": RECORD_HUB}
    return ends | {"link_type": f"bills {stage.serial()}"}


def queued(stage):
    stage.memory.documents.queue("shared", Document(path := f"/notes/{stage.serial()}.md", "A note"))
    return {"paths": [path]}


def forgettable(count):
    return lambda s: {"fact_ids": s.write(*(s.new.hub() for _ in range(count))), "reason": "wrong"}


def forgotten(stage):
    stage.memory.forget_facts("shared", **(given := forgettable(1)(stage)))
    return given | {"restore": True}


def backfill(stage):
    return episode("timed", [stage.new.chain(stage.serial())]) | {
        "occurred_at": stage.new.date(stage.new.chance.random())
    }


def sweeping(stage):
    """It ends one of the hub's relations, and each call another."""
    relation = VERBS[stage.serial() % len(VERBS)]
    return [stage.new.hub() | {"relation_type": relation, "replaces": "same_relation"}]


def second_page(stage):
    return {"cursor": stage.memory.shared_memory_export(limit=10).next_cursor}


def unworded(stage):
    handed = stage.summary_id and stage.memory.write_summary("shared")
    return {"summary_id": handed.summary_id or stage.summary_id, "text": f"Wording {stage.serial()}"}


ABOUT, WALK = "recall --about {about}", {"mode": "reachable", "max_depth": 5}
READS = [
    asking("a few words", "plain", web=SEARCH),
    query("100 results", lambda s: {"query": s.question("plain"), "top_k": 100}, "recall -k 100 -- {query}"),
    query("the commonest words", lambda _: {"query": "team build cache queue deploy budget"}, finds=None),
    query("with no answer", lambda _: {"query": "Who won the chess olympiad?"}, finds=None),
    query("on the hub", lambda s: {"query": f"What {s.new.chance.choice(VERBS)} {HUB}?"}, web=SEARCH),
    query("on the hub, in a month", lambda _: {"query": f"What did {HUB} do in March 2021?"}),
    query("the start of the chain", lambda _: {"query": f"The {CHAIN} now stands at build 1"}),
    query("the end of the chain", lambda _: {"query": f"Where does the {CHAIN} stand?"}),
    query("a fact often restated", lambda _: {"query": REFRAIN}),
    asking("the end of a long fact", "long"),
    query("4,000 characters", long_query("latin", 900), finds=None),
    asking("Chinese", "chinese"),
    query("4,000 characters of Chinese", long_query("chinese", 3_000), finds=None),
    asking("Russian", "russian"),
    asking("Arabic", "arabic"),
    query("every scope", lambda s: {"query": s.question("plain"), "scope": "all"}, "recall --scope all -- {query}"),
    query("digest", lambda _: {"digest": True}, "recall --digest"),
    query("digest, as_of", lambda s: {"digest": True, "as_of": s.halfway}, "recall --digest --as-of {as_of}"),
    query(
        "digest, an early valid_at",
        lambda s: {"digest": True, "valid_at": s.new.date(0.02)},
        "recall --digest --valid-at {valid_at}",
    ),
    query("about the hub", lambda _: {"about": HUB}, ABOUT),
    query("about the hub, with a query", lambda s: {"about": HUB, "query": s.question("hub")}, ABOUT + " -- {query}"),
    query("about the hub and another", pair, "recall --about {about[0]} --about {about[1]}"),
    query("about the hub, an early as_of", lambda s: {"about": HUB, "as_of": s.early}, ABOUT + " --as-of {as_of}"),
    query(
        "about the hub, in a small project",
        lambda _: {"about": HUB, "project": SMALL_PROJECT},
        ABOUT + " --project {project}",
        finds=None,
    ),
    query("about the chain", lambda _: {"about": CHAIN}, ABOUT),
    query("about the chain, as_of", lambda s: {"about": CHAIN, "as_of": s.halfway}, ABOUT + " --as-of {as_of}"),
    query(
        "about the chain, valid_at",
        lambda s: {"about": CHAIN, "valid_at": s.new.date(0.5)},
        ABOUT + " --valid-at {valid_at}",
    ),
    query(
        "on the hub, as_of",
        lambda s: {"query": s.question("hub"), "as_of": s.halfway},
        "recall --as-of {as_of} -- {query}",
        web=SEARCH + "&at={as_of}",
        finds=None,
    ),
    query(
        "on the hub, an early valid_at",
        lambda s: {"query": s.question("hub"), "valid_at": s.new.date(0.02)},
        "recall --valid-at {valid_at} -- {query}",
        finds=None,
    ),
    query(
        "on the hub, in a small project",
        lambda s: {"query": s.question("hub"), "project": SMALL_PROJECT},
        "recall --project {project} -- {query}",
        finds=None,
    ),
    trace("the busiest effect", lambda _: OUTAGE, finds="causes"),
    trace("the hub, which has no causes", lambda _: HUB),
    trace("a question", lambda s: f"why {s.question('causal')}"),
    explain("a fact of the hub", lambda s: s.fact_id("hub")),
    explain("the end of the chain", lambda s: s.found(about=CHAIN)),
    explain("the middle of the chain", lambda s: s.link_of_chain(0.5)),
    explain("a fact often restated", lambda s: s.found(query=REFRAIN)),
    Row("get_audit_log", "the first page", finds="entries"),
    Row("get_audit_log", "1,000 since a time", lambda s: {"since": s.halfway, "limit": 1_000}, finds="entries"),
    Row("get_audit_log", "one fact", lambda s: {"fact_id": s.link_of_chain(0.5)}, "log --fact {fact_id}"),
    Row("pending_documents", cli="pending", finds="documents"),
    record("read", given=lambda s: company(s) | {"key": "contact"}),
    record("read", "the last of many versions", lambda _: VERSIONED),
    record("read", "the first of many versions", lambda _: VERSIONED | {"version": 1}),
    record("search", given=lambda s: {"query": s.stored("record")["value"]["note"]}, finds="results"),
    record("search", "in a rare type", lambda s: {"query": s.question("plain"), "entity_type": "agent_metadata"}),
    record("list", "the first page", finds="entities"),
    record("export", "the first page", finds="records"),
    record("export", "a later page", second_page, finds="records"),
    record("get_links", given=company, finds="total_links"),
    record("get_links", "of the hub", lambda _: OFFICE, finds="total_links"),
    record("graph", "from the hub", lambda _: OFFICE | WALK, finds="nodes"),
    record("graph", "a cluster of 500", lambda s: company(s) | WALK | {"mode": "cluster", "max_nodes": 500}),
    record("graph", "a path", lambda s: company(s) | company(s, "target_") | WALK | {"mode": "path"}),
    record("meta_read", given=lambda _: {"entity_type": "kg_summary", "entity_name": "topic 1", "key": "latest"}),
    record("meta_list", finds="entities"),
    record("pre_flight", given=lambda _: {"agent_slug": AGENT}, finds="agent_results"),
]
WRITES = [
    write("one fact", lambda s: [s.new.plain()], REMEMBER),
    write("a new entity, like many others", lambda s: [s.new.plain(source=f"incident {s.serial()}")], REMEMBER),
    write("on the hub", lambda s: [s.new.hub()], REMEMBER),
    write("4,000 characters", lambda s: [s.new.long()], REMEMBER),
    write("Chinese", lambda s: [s.new.chinese()], REMEMBER),
    write("a restatement", lambda s: [s.stored("hub")], finds="restated"),
    write(
        "a correction of the chain",
        lambda s: [s.new.chain(s.serial())],
        REMEMBER + " --replaces same_relation",
        finds="superseded",
    ),
    Row(
        "write_episode", "history, into the chain", backfill, REMEMBER + " --replaces same_relation --at {occurred_at}"
    ),
    write(
        "a new value on the hub",
        lambda s: [s.new.hub() | {"replaces": "same_edge"}],
        REMEMBER + " --target {facts[0][target]} --replaces same_edge",
    ),
    Row("forget_facts", "one", forgettable(1), "forget {fact_ids[0]}", finds="forgotten"),
    Row("forget_facts", "restoring one", forgotten, "forget {fact_ids[0]} --restore", finds="restored"),
    Row("record_recall_save", "", lambda s: {"fact_id": s.fact_id("hub"), "note": f"Help {s.serial()}"}),
    Row("mark_ingested", "", queued, "pending --done {paths[0]}", finds="marked"),
    record("write", given=new_record),
    record("upsert", "after many versions", lambda s: VERSIONED | {"body": s.new.value()}),
    record("meta_upsert", given=lambda s: new_record(s) | {"entity_type": "kg_summary"}),
    record("link", "from the hub", new_link),
    record("unlink", given=lambda s: {"link_id": s.memory.shared_memory_link(**new_link(s)).id}),
    record("flush", "one entity", flushable, finds="flushed_count"),
    record("flush", "by a key that none has", lambda _: {"key": "no such key"}),
]
LARGE_WRITES = [
    write("500 facts", lambda s: [s.new.plain() for _ in range(500)], once=True),
    write("500 facts on the hub", lambda s: [s.new.hub() for _ in range(500)], once=True),
    Row("forget_facts", "500", forgettable(500), finds="forgotten", once=True),
    write("ending a relation of the hub", sweeping, REMEMBER + " --replaces same_relation", once=True),
    record(
        "write",
        "a value of 850 kB",
        lambda s: new_record(s) | {"value": {"notes": s.new.notes(15_000)[:850_000]}},
        once=True,
    ),
]
CONSOLIDATED = [
    query("on the hub, consolidated", lambda s: s.summary_id and {"query": HUB}, web=SEARCH),
    query("a few words, consolidated", lambda s: s.summary_id and {"query": s.question("plain")}),
    query("digest, consolidated", lambda s: s.summary_id and {"digest": True}, "recall --digest"),
    query(
        "the highest summary",
        lambda s: {"summary_id": s.summary_id},
        "recall --summary {summary_id}",
        web="summary?scope=shared&id={summary_id}",
    ),
    explain("the highest summary", lambda s: s.summary_id),
    Row("write_summary", "asking for one", lambda s: s.summary_id and {}, finds="summary_id"),
    Row("write_summary", "storing a wording", unworded, finds="stored"),
]
