"""Whatever a file or a caller holds, the answer is a result or a refusal that names the cause."""

import gzip
import io
import json
import re
from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from echo_memory import InvalidInput, NotFound
from echo_memory.arguments import MAX_TEXT
from echo_memory.importers.json_lines import read_lines
from echo_memory.importers.markdown import notes_in
from echo_memory.importers.shapes import recognised
from echo_memory.replies import to_json
from echo_memory.text.dates import format_time, parse_time
from echo_memory.text.names import likeness, mentions, name_key, spelling_keys
from echo_memory.text.periods import MAX_PERIODS, periods
from echo_memory.text.secrets import mask
from echo_memory.writing.imports import Line
from tests.support import episode, fact, write

TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def made_of(parts, most=12):
    """Text of these parts, white space and anything else."""
    return st.lists(st.sampled_from([*parts.split(), " ", "\n"]) | st.text(max_size=3), max_size=most).map("".join)


ODD = ["", " ", "\0", "\ud800", "\ufeff", "\u200b", "%s", "{", "[]", "NULL", "f_x", "e_x", "s_x@1", "new", "all", TOKEN]
ODD += ["x" * 4001, "ﷺ" * 500, "0001-01-01", "9999-12-31T23:59:59", "1e400", "billing", "team:", 2**63, -(10**10)]
VALUES = st.recursive(
    st.sampled_from(ODD) | st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(ODD[:17]), inner, max_size=2),
    max_leaves=3,
)
EPISODE = episode(
    fact("Billing uses Adyen", target="Adyen", replaces="same_edge", supersedes=[], causal_hint="led_to"),
    entities=[{"name": "billing", "type": "service", "aliases": ["pay"]}, {"name": "Adyen", "type": "firm"}],
    entity_resolutions={"Adyen": {"resolved_to": "new", "rationale": "a firm"}},
    occurred_at="2024-01-01",
    assume_new=False,
)
RECORD = {"entity_type": "client", "entity_name": "G", "key": "k", "value": {"a": 1}, "metadata": {"agent_id": "a"}}
ITEMS = [
    EPISODE,
    RECORD | {"version": 2, "created_at": "2024-01-01", "updated_at": "2024-01-02", "soft_delete_at": None},
    {"type": "entity", "name": "Jo", "entityType": "person", "observations": ["Likes tea"]},
    {"type": "relation", "from": "Jo", "to": "Acme", "relationType": "works_at"},
    {"source": "Jo", "relationship": "knows", "destination": "Bo"},
    {"memory": "Is vegan", "user_id": "jo", "agent_id": "a", "run_id": "r", "created_at": 5, "metadata": {"a": "b"}},
]


@st.composite
def spoiled(draw, value):
    """With any one part, at any depth, replaced by any value."""
    if not (value and isinstance(value, dict | list)):
        return draw(VALUES)
    copy = value.copy()
    place = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy[place] = draw(spoiled(value[place]) | VALUES)
    return copy


def read(data):
    return list(read_lines(io.BufferedReader(io.BytesIO(data))))


def test_any_value_in_any_argument_is_taken_or_refused(memory):
    (known,) = write(memory, fact("Billing uses Stripe", target="Stripe")).edges_created
    asking = {"query": "billing", "top_k": 3, "about": ["billing"], "as_of": None, "valid_at": None, "project": None}
    calls = [
        *[("write_episode", EPISODE)] * 4,
        ("query_memory", asking | {"max_chars": 500, "digest": False, "summary_id": None}),
        ("trace_cause", {"subject": "billing", "direction": "both", "max_hops": 2}),
        ("forget_facts", {"fact_ids": [known], "reason": "wrong", "restore": True}),
        ("record_recall_save", {"fact_id": known, "note": "helped", "recalled_by": "other"}),
        ("get_audit_log", {"since": None, "fact_id": known, "limit": 3, "cursor": None}),
        ("explain_fact", {"fact_id": known}),
        ("write_summary", {"summary_id": None, "text": None}),
        ("list_entities", {"containing": "b", "limit": 3}),
        ("merge_entities", {"entity": "billing", "into": "Stripe", "reason": "alike"}),
        ("split_entity", {"entity": "billing", "reason": "apart"}),
    ]

    @given(st.sampled_from(calls), st.data())
    def check(call, data):
        arguments = data.draw(spoiled({"scope": "shared"} | call[1]))
        try:
            assert TOKEN not in to_json(getattr(memory, call[0])(**arguments))
        except (InvalidInput, NotFound) as error:
            assert to_json(str(error))

    check()
    assert memory.verifier.verify().ok


def test_any_value_in_an_imported_item_costs_at_most_that_item(memory):
    @given(st.sampled_from(ITEMS).flatmap(spoiled), st.sampled_from([None, 1]))
    def check(item, indent):
        whole = {"name": "tea", "observations": ["Tea is hot"]}
        done = memory.import_lines(recognised(read(json.dumps([item, whole], indent=indent).encode())), "shared")
        assert done.facts + done.restated + done.already_imported
        assert json.loads(to_json(done))["refused"] == len(done.problems)

    check()


@given(st.lists(st.sampled_from(ITEMS), min_size=1, max_size=3), st.data())
def test_a_torn_line_costs_no_other_line(items, data):
    lines = [json.dumps(item) for item in items]
    torn = data.draw(st.sampled_from([*lines, json.dumps(items)]))
    start, end = sorted(data.draw(st.integers(1, len(torn) - 1)) for _ in range(2))
    lines.insert(at := data.draw(st.integers(0, len(lines))), data.draw(st.sampled_from([torn[:end], torn[start:end]])))
    found = read("\n".join(lines).encode())
    assert [each.arguments for each in found if isinstance(each, Line) and each.number != at + 1] == items


@given(st.sampled_from([bytes, gzip.compress]), st.sampled_from([None, 1]), st.data(), st.binary(max_size=3))
def test_damaged_bytes_give_items_or_problems(save, indent, data, junk):
    saved = save(json.dumps({"results": ITEMS}, indent=indent).encode())
    at = data.draw(st.integers(1, len(saved)))
    assert list(recognised(read(saved[:at] + junk + data.draw(st.sampled_from([b"", saved[at + 1 :]])))))


MARKUP = [
    "\n",
    "\n\n",
    "# ",
    "## ",
    "- ",
    "  ",
    "    ",
    "1. ",
    "> ",
    "```\n",
    "``` sh ",
    "---",
    "===",
    "|",
    "|--|",
    ":",
    "**",
    "<div>",
]


@given(st.lists(st.sampled_from([*MARKUP, "[a]: ", "\t", *["@"] * 8]), max_size=25))
def test_markdown_keeps_every_word(parts):
    text = "start\n\n" + "".join(f"word{number}x" if part == "@" else part for number, part in enumerate(parts))
    notes = notes_in(text, "rules")
    assert all(note.text.strip() and len(note.text) <= MAX_TEXT for note in notes)
    assert set(re.findall(r"word\d+x", text)) == set(re.findall(r"word\d+x", " ".join(note.text for note in notes)))


@given(made_of("0001 9999 2024 1970 01 12 29 31 24:00 23:59:60 - / . T Z + -23:59 pm feb Monday ٣ ² W05"))
def test_any_text_is_a_time_or_is_refused_with_advice(text):
    try:
        moment = parse_time(text)
    except ValueError as error:
        assert "write it like" in str(error)
    else:
        assert parse_time(format_time(moment)) == moment


WORDS = "since|between|and|to|last|next|this|in|of|before|after|ago|999|0|29|31|2024|1900|feb|may|winter|q4|friday|few"
WORDS += "|year|years|months|days|hours|week|weekend|today|2024-02-30|13/13/2024|2024年|ſept"


@given(
    st.lists(st.sampled_from(WORDS.split("|")), max_size=9), st.datetimes(datetime(2020, 1, 1), datetime(2040, 1, 1))
)
def test_any_query_names_only_periods_that_last(words, now):
    found = periods(" ".join(words), now.replace(tzinfo=UTC))
    assert len(found) <= MAX_PERIODS
    assert all(start < end for start, end in found)


NAMES = made_of("the inc db sql js ies s - _ + # . & ' ² ß İ ﷺ 缓 ก 1 post gres \u0301", most=5)


@given(NAMES, NAMES)
def test_any_two_names_can_be_compared_either_way(one, other):
    one, other = name_key(one), name_key(other)
    assert 0 <= likeness(one, other) == likeness(other, one) <= 1
    assert len(spelling_keys(one)) <= 3
    assert not one or one in mentions(one)


AROUND = made_of("password token= Bearer :// @ : = \" ' ` \\ -----BEGIN [redacted: ] curl -u key ; &")


@given(AROUND, AROUND)
def test_a_key_is_masked_whatever_surrounds_it(before, after):
    assert TOKEN[4:] not in mask(f"{before} {TOKEN} {after}")[0]
