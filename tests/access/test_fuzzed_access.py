"""Whatever names a scope, asks for a token or reaches the HTTP server is served, or refused with its cause."""

import json
from urllib.parse import quote

from hypothesis import given, settings
from hypothesis import strategies as st

from echo_memory import Forbidden, InvalidInput
from echo_memory.access import granting, tokens
from echo_memory.arguments import MAX_REQUEST_BYTES, parse
from echo_memory.scopes import Caller
from tests.access.test_matrix import FIELDS, each_call
from tests.access.web import message
from tests.fuzzing import JSON, TEXT, damaged

SCOPES = TEXT | st.sampled_from(["all", "Shared", "solo", "TEAM", "team:a", "Team:A", "org", "unattached:shared"])
TEAMS = st.lists(st.sampled_from(["a", "A", "a:b", "İ"]), unique=True, max_size=3)
HEADER = st.text(st.characters(min_codepoint=33, max_codepoint=126), max_size=12)
HEADERS = ["Authorization", "Host", "Origin", "Accept", "Content-Type", "MCP-Protocol-Version", "Mcp-Session-Id"]


class Ids:
    def __getattr__(self, kind):
        return f"{kind[0]}_aaaaaaaaaaaaaa"


@given(SCOPES, TEAMS, st.dictionaries(SCOPES, st.lists(st.sampled_from(["read", "write", "audit"])), max_size=2))
def test_no_scope_reaches_a_space_that_the_token_does_not_name(scope, teams, allow):
    try:
        request = parse(granting.CreateToken, {"user": "u", "agent": "g", "org": "o", "teams": teams, "allow": allow})
        grants = json.loads(granting.grant(request, tokens.new_secret(), 0).grants)
        caller = Caller("u", "g", None, "o", tuple(teams), grants=grants, right="write")
        reached = caller.readable(scope)
    except (InvalidInput, Forbidden) as error:
        assert str(error).encode().startswith((b"allow", b"scope"))
        return
    assert all("write" in grants[each] and name.org == "o" for each, name in reached.items())
    assert {name.owner for name in reached.values()} <= {"u", "", *teams}


@given(
    st.sampled_from(sorted(granting.CreateToken.model_fields)),
    JSON | st.from_regex(r"\d{1,7} ?[smhdwy]?", fullmatch=True),
)
def test_a_token_is_granted_or_the_field_is_named(field, value):
    try:
        request = parse(granting.CreateToken, {"user": "u", "agent": "g", field: value})
        event = granting.grant(request, secret := tokens.new_secret(), 0)
    except InvalidInput as error:
        assert str(error).encode().startswith(field.encode())
    else:
        assert tokens.granted(event, None, "").id == tokens.id_in(f" {secret.upper()}\n")


def test_no_request_makes_the_server_fail(site, grant):
    token = grant(allow={"all": ["write", "audit"]})
    good = json.dumps(message("query_memory", {"scope": "shared", "query": "x"})).encode()

    @given(
        st.just(good) | damaged(good),
        st.dictionaries(st.sampled_from(HEADERS), HEADER | st.just("2026-07-28"), max_size=1),
        TEXT,
    )
    def any_request(body, headers, project):
        path = f"/mcp?project={quote(project, errors='surrogatepass')}"
        assert site.post(token, body=body, headers=headers, path=path).status_code < 500

    @given(st.sampled_from(list(each_call(Ids(), "shared"))), st.data())
    @settings(max_examples=2 * settings().max_examples)
    def any_argument(call, data):
        tool, _, arguments = call
        odd = {data.draw(st.sampled_from(sorted(FIELDS[tool]))): data.draw(JSON)}
        assert "internal error" not in site.call(token, tool, **arguments | odd).get("error", "")

    any_request()
    any_argument()
    assert "facts" in site.post(token, body=good.ljust(MAX_REQUEST_BYTES)).text
