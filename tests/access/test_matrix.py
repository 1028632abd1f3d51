"""Every tool against every kind of wrong token and foreign id. A new tool fails here until it has calls below."""

import builtins
import io
import json
import os
import re
import time
from datetime import UTC, datetime, timedelta
from functools import partial
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from echo_memory.access import tokens
from echo_memory.mcp.toolsets import toolset
from tests.access.web import acting, message
from tests.consolidation.cold import fill, later
from tests.support import EVERY_TOOLSET, episode, fact

SECRET = "zebra"  # in all that the owner stores, and in nothing that a call sends
EVERYTHING = {"all": ["write", "audit"]}
LOCAL_ONLY = {"pending_documents", "mark_ingested"}
TOOLS = toolset(EVERY_TOOLSET).tools
FIELDS = {tool.name: tool.arguments.model_fields for tool in TOOLS}

CLIENT = {"entity_type": "client", "entity_name": "initech"}
RECORD = CLIENT | {"key": "terms"}
META = RECORD | {"entity_type": "kg_summary"}
LINK = {f"{end}_{key}": value for end in ("source", "target") for key, value in CLIENT.items()} | {"link_type": "pays"}


def calls(ids):
    """For each tool, the right that it needs, and calls that between them use each kind of id that it takes."""
    return {
        "write_episode": (
            "write",
            episode(fact("Billing uses Adyen", target="stripe")),
            episode(fact("Billing uses Mollie", supersedes=[ids.fact])),
            episode(
                fact("Payments are late", "payments"), entity_resolutions={"payments": {"resolved_to": ids.entity}}
            ),
        ),
        "query_memory": (
            "read",
            {"query": "what does billing use"},
            {"digest": True},
            {"about": "billing"},
            {"summary_id": ids.summary},
        ),
        "write_summary": ("write", {}, {"summary_id": ids.summary}, {"summary_id": ids.summary, "text": "Worded"}),
        "trace_cause": ("read", {"subject": "billing"}),
        "forget_facts": ("write", {"fact_ids": [ids.fact], "reason": "wrong"}),
        "record_recall_save": ("write", {"fact_id": ids.fact, "note": "helped"}),
        "get_audit_log": ("audit", {}, {"fact_id": ids.fact}, {"cursor": ids.cursor}),
        "explain_fact": ("audit", {"fact_id": ids.fact}, {"fact_id": ids.summary}),
        "shared_memory_read": ("read", RECORD, RECORD | {"version": 1}),
        "shared_memory_meta_read": ("read", META),
        "shared_memory_list": ("read", {}),
        "shared_memory_meta_list": ("read", {}),
        "shared_memory_search": ("read", {"query": "initech terms", "match_threshold": 0}),
        "shared_memory_export": ("read", {}),
        "shared_memory_get_links": ("read", {}, CLIENT),
        "shared_memory_graph": ("read", CLIENT | {"mode": "cluster"}),
        "shared_memory_pre_flight": ("read", {"agent_slug": "bot"}),
        "shared_memory_write": ("write", RECORD | {"key": "contact", "value": 1}),
        "shared_memory_upsert": ("write", RECORD | {"body": 2}),
        "shared_memory_meta_upsert": ("write", META | {"value": 3}),
        "shared_memory_link": ("write", LINK | {"target_entity_name": "hooli"}),
        "shared_memory_unlink": ("write", {"link_id": ids.link}),
        "shared_memory_flush": ("write", {"confirm": True}),
    }


def each_call(ids, scope):
    for tool, (right, *samples) in calls(ids).items():
        for sample in samples:
            yield tool, right, sample | ({"scope": scope} if "scope" in FIELDS[tool] else {})


@pytest.fixture
def stock(site, memory):
    """Fills a scope with one of each thing that has an id, and gives the ids."""

    def fill_scope(token, scope, word=SECRET):
        call, holder = partial(site.call, token), acting(memory, token, "write")
        fill(holder, [f"{word}-archive"], scope=scope)
        holder.consolidate(scope, now=later())
        cause = fact(f"Billing uses {word} Stripe", target=f"stripe {word}", causal_hint="caused_by")
        (fact_id,) = call("write_episode", **episode(cause, scope=scope, session_id=word))["edges_created"]
        call("shared_memory_write", **RECORD, value={"days": word})
        call("shared_memory_meta_upsert", **META, value={"text": word})
        return SimpleNamespace(
            fact=fact_id,
            entity=re.search(r"e_[a-z2-7]{14}", str(call("explain_fact", scope=scope, fact_id=fact_id)))[0],
            summary=call("write_summary", scope=scope)["summary_id"],
            link=call("shared_memory_link", **LINK | {"target_entity_name": word})["id"],
            cursor=call("get_audit_log", scope=scope, limit=1)["next_cursor"],
        )

    return fill_scope


def heads(sql):
    return dict(sql.execute("SELECT space, position FROM echo.head"))


def test_every_tool_is_covered():
    assert set(calls(Mock())) == FIELDS.keys() - LOCAL_ONLY
    assert {tool.name for tool in TOOLS if not tool.remote} == LOCAL_ONLY


def test_no_tool_serves_a_wrong_token(stock, memory, site, grant, sql):
    good, revoked = grant(), grant()
    expiry = datetime.now(UTC) + timedelta(seconds=1)
    expired = grant(expires=expiry)
    ids = stock(revoked, "shared")
    memory.access.revoke_token(revoked)
    time.sleep(max(0, expiry.timestamp() - time.time()))
    wrong = [revoked, expired, "x", good[:-1], good + "0", good.upper(), tokens.id_in(good), tokens.digest(good)]
    wrong += [tokens.new_secret(), good[:-48] + revoked[-48:]]
    headers = [{"Authorization": f"Bearer {token}"} for token in wrong] + [{"Authorization": f"Basic {good}"}, {}]
    before = heads(sql)
    bodies = [message(tool.name, {"scope": "shared"}) for tool in TOOLS] + [message("", {}) | {"method": "tools/list"}]
    for body in bodies:
        for header in headers:
            response = site.post(None, body=json.dumps(body), headers=header, path=f"/mcp?access_token={good}")
            assert (response.status_code, response.headers["www-authenticate"][:6]) == (401, "Bearer")
    assert heads(sql) == before
    assert site.call(good, "explain_fact", scope="shared", fact_id=ids.fact)["fact_id"] == ids.fact


@pytest.mark.parametrize("scope", ["solo", "shared", "team", "org"])
def test_each_tool_needs_its_right_in_the_scope_that_it_reaches(stock, site, grant, sql, scope):
    def token(allow):
        return grant(teams=["platform"], allow=allow, record_scope=scope)

    ids = stock(token(EVERYTHING), scope)
    elsewhere = {other: ["write", "audit"] for other in {"solo", "shared", "team", "org"} - {scope}}
    others = {"read": ["audit"], "write": ["read", "audit"], "audit": ["read", "write"]}
    lacking = {right: token(elsewhere | {scope: held}) for right, held in others.items()}
    having = {right: token({scope: [right]}) for right in others}
    before = heads(sql)
    for tool, right, arguments in each_call(ids, scope):
        assert f"no {right} right" in site.call(lacking[right], tool, **arguments)["error"], tool
    for tool, right, arguments in each_call(ids, "all"):
        assert SECRET not in json.dumps(site.call(lacking[right], tool, **arguments)), tool
    assert heads(sql) == before
    for tool, right, arguments in each_call(ids, scope):
        assert "error" not in site.call(having[right], tool, **arguments), tool


@pytest.mark.parametrize(
    ("scope", "stranger"),
    [
        *[(scope, {"org": "globex"}) for scope in ("solo", "shared", "team", "org")],
        ("shared", {"org": None}),
        ("shared", {"user": "bo"}),
        ("solo", {"agent": "other"}),
        ("team", {"user": "bo", "teams": ["sales"]}),
    ],
)
def test_a_foreign_id_is_as_one_that_does_not_exist(stock, site, grant, sql, scope, stranger):
    usual = {"teams": ["platform"], "allow": EVERYTHING, "record_scope": scope}
    owner, token = grant(**usual), grant(**usual | stranger)
    foreign = stock(owner, scope)
    owned = heads(sql)
    unknown = SimpleNamespace(
        **{kind: value[:2] + value[2:12][::-1] + value[12:] for kind, value in vars(foreign).items()}
    )
    for stocked in (False, True):
        if stocked:  # with equal names, at equal positions
            stock(token, scope, "okapi")
        for asked in (scope, "all"):
            for (tool, _, real), (_, _, made_up) in zip(
                each_call(foreign, asked), each_call(unknown, asked), strict=True
            ):
                if real != made_up:
                    expected = json.dumps(site.call(token, tool, **made_up))
                    for kind, value in vars(unknown).items():
                        expected = expected.replace(value, getattr(foreign, kind))
                    assert json.dumps(site.call(token, tool, **real)) == expected, tool
    for asked in (scope, "all"):
        for tool, _, arguments in each_call(foreign, asked):
            assert SECRET not in json.dumps(site.call(token, tool, **arguments)), tool
    assert heads(sql).items() >= owned.items()


def test_a_record_claims_only_the_sources_of_its_token(site, grant):
    token, claiming = grant(sources=["specialist"]), {tool for tool, fields in FIELDS.items() if "source" in fields}
    for tool, _, arguments in each_call(Mock(), "shared"):
        if tool in claiming:
            assert "may not claim 'system'" in site.call(token, tool, **arguments, source="system")["error"], tool
            assert site.call(token, tool, **arguments, source="specialist")["source"] == "specialist", tool


def test_no_word_names_another_s_space(stock, site, grant):
    token = grant(allow=EVERYTHING, teams=["platform"])
    ids = stock(token, "shared")
    for word in ("access", "unattached:shared", "team:other", "shared:bo", "org:globex"):
        for tool, _, arguments in each_call(ids, word):
            reply = site.call(token, tool, **arguments, **({} if "scope" in arguments else {"client_id": word}))
            assert re.search("not a scope of yours|your tenant is 'shared'", reply["error"]), tool


def test_no_argument_makes_the_server_look_at_a_path(stock, site, grant, tmp_path, monkeypatch):
    (path := tmp_path / "notes.md").write_text(SECRET)
    token, seen = grant(), []
    ids = stock(token, "shared")

    def watch(module, name):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda file, *more, **named: seen.append(file) or real(file, *more, **named))

    for module, name in [(builtins, "open"), (io, "open"), (os, "open"), (os, "stat"), (os, "lstat")]:
        watch(module, name)
    for tool, arguments in {tool: arguments for tool, _, arguments in each_call(ids, "shared")}.items():
        for name in FIELDS[tool]:
            site.post(token, tool, arguments | {name: str(path)}, path=f"/mcp?project={path}")
    for tool in LOCAL_ONLY:
        assert "there is no tool" in site.call(token, tool, **dict.fromkeys(FIELDS[tool], str(path)))["error"]
    assert [file for file in seen if path.name in str(file)] == []
