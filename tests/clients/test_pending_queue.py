import json
from pathlib import Path

from typer.testing import CliRunner

from echo_memory import Memory
from echo_memory.cli import app
from echo_memory.writing.documents import Document

PATH = "/nowhere/jo-smith/CLAUDE.md"


def waiting(memory, **options):
    notice = memory.query_memory("all", digest=True, **options).pending_ingest
    return notice.count if notice else 0


def test_a_changed_file_is_queued_again_and_an_unchanged_one_is_not(memory):
    assert [memory.documents.queue("shared", Document(PATH, "one")) for _ in range(2)] == [True, False]
    assert waiting(memory) == 1
    done = memory.mark_ingested([PATH, "/other"])
    assert (done.marked, done.unknown, waiting(memory)) == ([PATH], ["/other"], 0)
    assert memory.mark_ingested([PATH]).already_ingested == [PATH]
    assert not memory.documents.queue("shared", Document(PATH, "one"))
    assert memory.documents.queue("shared", Document(PATH, "two"))
    memory.operator.rebuild()
    assert [each.path for each in memory.pending_documents().documents] == [PATH]
    assert "queued the memory file" in memory.get_audit_log("shared").entries[0].summary


def test_an_agent_hears_only_of_its_project_and_its_user(database_url):
    with Memory(team_id="pay", project="shop", background=False) as memory:
        for project in ("shop", "blog"):
            memory.documents.queue("team", Document(f"/{project}/CLAUDE.md", "text", project))
        assert (waiting(memory), memory.pending_documents("blog").count, memory.pending_documents().count) == (1, 1, 2)
        other = memory.acting_as(user_id="bob")
        assert (waiting(other), other.pending_documents().count) == (0, 0)
        assert other.mark_ingested(["/shop/CLAUDE.md"]).marked == []


def test_a_path_can_be_erased(memory, sql):
    def traces():
        tables = ("SELECT encode(body, 'escape') FROM echo.audit_payload", "SELECT d::text FROM echo.document d")
        return sum("jo-smith" in text for (text,) in sql.execute(" UNION ALL ".join(tables)))

    for text in ("one", "two"):
        memory.documents.queue("shared", Document(PATH, text))
    assert traces() == 3
    memory.operator.erase(memory.pending_documents().documents[0].document_id, reason="asked")
    assert traces() == 0
    memory.documents.queue("shared", Document(PATH, "two"))
    memory.operator.erase(scope="shared", everything=True, reason="asked")
    assert traces() == 0
    memory.operator.rebuild()
    assert memory.pending_documents().count == 0


def test_the_queue_through_the_tools_and_the_command(memory, product):
    for path in (PATH, str(Path("AGENTS.md").resolve())):
        memory.documents.queue("shared", Document(path, "text"))
    with product.client() as client:
        assert client.call("query_memory", scope="all", digest=True)["pending_ingest"]["count"] == 2
        assert client.call("pending_documents")["documents"][0]["path"] == PATH
        assert client.call("mark_ingested", paths=PATH) == {"marked": [PATH]}
    run = CliRunner().invoke
    assert json.loads(run(app, ["pending", "--json"]).stdout)["count"] == 1
    assert run(app, ["pending", "--done", "AGENTS.md"]).exit_code == 0
    assert run(app, ["pending", "--done", "other.md"]).exit_code == 1
    assert run(app, ["pending"]).stdout == "No file is waiting.\n"
