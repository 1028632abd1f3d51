import json
from datetime import UTC, datetime, timedelta

import pytest
from typer.testing import CliRunner

from echo_memory import Damaged, Forbidden, InvalidInput, Memory, NotFound
from echo_memory.access.tokens import TokenTable
from echo_memory.cli import app
from tests.access.web import acting
from tests.support import fact, sentences, write


def command(*args, status=0):
    done = CliRunner().invoke(app, args, catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def test_a_token_is_shown_once_and_stored_nowhere(memory, sql):
    secret = command("token", "create", "--agent", "bot").stdout.strip()
    written = write(memory, fact(f"The token is {secret}"))
    command("token", "revoke", secret, "--reason", f"{secret} leaked")
    stored = sql.execute(
        "SELECT e::text, body FROM echo.audit_event e LEFT JOIN echo.audit_payload USING (space, position)"
    )
    assert secret[-48:] not in str(stored.fetchall()) + command("token", "list").stdout
    assert written.redacted


def test_the_commands_grant_list_and_revoke(memory):
    made = command(
        *"token create --org acme --team a --team b --user bo --agent bot --expires 90d --json".split(),  # noqa: SIM905
        *["--allow", "team=Write", "--allow", "org=read, audit", "--record-scope", "team:A", "--source", "specialist"],
    )
    details = json.loads(made.stdout)["details"]
    assert details["grants"] == {"team:a": ["read", "write"], "team:b": ["read", "write"], "org": ["read", "audit"]}
    assert abs(datetime.fromisoformat(details["expires_at"]) - datetime.now(UTC) - timedelta(90)) < timedelta(hours=1)
    caller = acting(memory, json.loads(made.stdout)["token"]).caller
    assert (caller.record_scope, caller.sources) == ("team:a", ("specialist",))
    for reason in ("left", "said twice"):
        command("token", "revoke", details["id"], "--reason", reason)
    (listed,) = json.loads(command("token", "list", "--user", "bo", "--json").stdout)["tokens"]
    assert (listed["state"], listed["granted_by"], listed["reason"]) == ("revoked", "ada", "left")
    assert command("token", "list", "--org", "globex").stdout == "No tokens.\n"
    command("token", "create", "--agent", "bot", "--allow", "read", status=2)


def test_the_granter_s_teams_go_only_into_their_own_tokens(memory, monkeypatch):
    monkeypatch.setenv("ECHO_MEMORY_TEAM_ID", "admins")
    command("token", "create", "--agent", "bot")
    command("token", "create", "--agent", "bot", "--user", "bo")
    assert [token.teams for token in memory.access.tokens()] == [("admins",), ()]


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"expires": "2001-01-01"}, "in the past"),
        ({"expires": "3 fortnights"}, "not a duration"),
        ({"expires": "999999w"}, "too far off"),
        ({"expires": ""}, "expires: cannot be empty"),
        ({"org": " "}, "org: cannot be empty"),
        ({"allow": {"team": ["read"]}}, "no scope 'team'"),
        ({"allow": {"org": ["delete"]}}, "'read', 'write' or 'audit'"),
        ({"allow": {}}, "could do nothing"),
        ({"record_scope": "all"}, "one scope"),
        ({"sources": ["root"]}, "specialist"),
        ({"teams": ["a,b"]}, "comma"),
        ({"user": "a\0"}, "NUL"),
    ],
)
def test_a_bad_grant_is_refused_by_name(memory, grant, given, named):
    with pytest.raises(InvalidInput, match=named):
        grant(**given)
    assert memory.access.tokens() == []


def test_revoking_an_unknown_token_stores_nothing(memory):
    with pytest.raises(NotFound, match="token list"):
        memory.access.revoke_token("t_nothing")
    assert memory.operator.status().spaces == []


def test_a_token_opens_no_space_until_the_call_s_right_is_named(memory, grant):
    with pytest.raises(Forbidden):
        sentences(acting(memory, grant(), right=None), scope="all")


def test_an_edited_grant_is_not_honoured(memory, grant, sql):
    secret = grant()
    sql.execute("ALTER TABLE echo.audit_payload DISABLE TRIGGER append_only")
    edited = "decode(replace(encode(body, 'escape'), 'acme', 'evil'), 'escape')"
    sql.execute(f"UPDATE echo.audit_payload SET body = {edited}")
    with pytest.raises(Damaged):
        acting(memory, secret)


def test_attaching_opens_a_user_s_memory_to_their_own_tokens_only(memory, grant):
    write(memory, fact("Shared before"))
    write(memory, fact("Solo before"), scope="solo")
    issued = memory.access.create_token(user="ada", agent="writer", org="acme")
    assert issued.unattached_spaces
    assert sentences(acting(memory, issued.token), scope="all") == []
    assert command("attach", "acme").stdout.count("is now attached") == 2
    assert command("attach", "acme").stdout.count("was already attached") == 2
    write(acting(memory, issued.token, "write"), fact("Shared after"))
    with Memory(agent_id="writer", org_id="acme", background=False) as joined:
        for reader in (memory, joined, acting(memory, issued.token)):
            assert sentences(reader, scope="all") == ["Shared after", "Solo before", "Shared before"]
    for other in (grant(user="bo"), grant(org="globex")):
        assert sentences(acting(memory, other), scope="all") == []
    assert "attached to 'acme'" in command("attach", "globex", status=1).stdout
    assert [entry.mutation_type for entry in memory.get_audit_log("solo").entries].count("space_attached") == 1


def test_attaching_never_hides_a_memory_begun_in_the_organisation(memory, grant):
    write(memory, fact("Outside"))
    secret = grant()
    write(acting(memory, secret, "write"), fact("Inside"))
    assert "would hide" in command("attach", "acme", status=1).stdout
    assert (sentences(memory), sentences(acting(memory, secret))) == (["Outside"], ["Inside"])
    command("verify")


def test_a_team_is_attached_apart_from_a_user_of_its_name(memory, grant):
    with Memory(team_id="ada", background=False) as member:
        write(member, fact("The team's"), scope="team")
        write(member, fact("The user's"))
    memory.access.attach("acme", team="ada")
    assert sentences(acting(memory, grant(teams=["ada"])), scope="all") == ["The team's"]


@pytest.mark.parametrize(("logged", "listed"), [("acme", None), ("acme", "globex"), (None, "globex")])
def test_verify_notices_an_attachment_that_the_log_does_not_hold(memory, sql, logged, listed):
    write(memory, fact("Private"))
    if logged:
        memory.access.attach(logged)
        memory.operator.erase(scope="shared", everything=True, reason="erasure keeps whose it is")
    command("verify", "--projections")
    sql.execute("UPDATE echo.space SET attached_to = %s", [listed])
    assert "does not attach" in command("verify", status=1).output


def test_a_backup_carries_grants_revocations_and_attachments(memory, grant, databases, tmp_path, monkeypatch):
    write(memory, fact("Kept"))
    kept, revoked = grant(), grant()
    command("backup", str(tmp_path / "early"))
    memory.access.attach("acme")
    memory.access.revoke_token(revoked)
    command("backup", str(tmp_path / "late"))
    monkeypatch.setenv("ECHO_MEMORY_DATABASE_URL", url := databases.create())
    with Memory(background=False) as restored:
        for archive in ("early", "late", "early"):
            command("restore", str(tmp_path / archive))
        command("verify")
        assert restored.access.tokens() == memory.access.tokens()
        assert sentences(acting(restored, kept)) == ["Kept"]
        assert acting(restored, revoked) is None
    databases.drop(url)


def test_a_table_forgets_the_tokens_of_a_database_that_was_replaced(memory, grant, databases):
    secret, table = grant(), TokenTable()
    memory.access.catch_up(table)
    with Memory(database_url=(url := databases.create()), background=False) as other:
        other.access.catch_up(table)
    databases.drop(url)
    assert table.verify(secret) is None
