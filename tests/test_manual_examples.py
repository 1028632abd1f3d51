"""The manual's examples work as printed. A page's run in order, in a scratch home with a small memory.

An example that needs an outside thing is marked by a comment on the line before its fence, which readers do not see:
`<!-- needs a Citus cluster -->`. Those commands are checked for usage, and not run. So are those in NOT_RUN.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import typer.main
from huggingface_hub.constants import HF_HUB_CACHE
from typer.testing import CliRunner

from echo_memory.cli import app
from echo_memory.settings import DEFAULT_MODEL
from tests.access.web import until
from tests.consolidation.cold import fill
from tests.support import episode, fact, write
from tests.test_manual import PAGES

BLOCK = re.compile(r"^(?: *<!-- (needs .*?) -->\n+)? *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
LANGUAGES = {"sh", "console", "python", "json", "sql"}
NOT_RUN = {
    r"claude |codex ": "needs a real client",
    r"echo-memory distribute|SELECT citus_": "needs a Citus cluster",
    r"(uv|pip|npm|python -m venv) ": "installs packages",
    r"pytest|(bash )?\.ci/run|python -m tests\.": "runs the tests or a benchmark",
    r"echo-memory demo": "test_demo.py runs it",
    r"CREATE EXTENSION|GRANT USAGE": "test_deployment_page.py runs it",
}
# Commands that go on until they are stopped, and what keeps each off the developer's ports and screen.
ENDLESS = {
    r"serve --http": "--port 0 --workers 1",
    r"ui\b": "--port 0 --no-open",
    r"log .*--follow": "",
    r"worker\b": "",
}


def examples(page):
    found = BLOCK.findall(page.read_text())
    return [(language, textwrap.dedent(code), needs) for needs, language, code in found if language in LANGUAGES]


def not_run(code):
    return any(re.match(pattern, code) for pattern in NOT_RUN)


class Reader:
    """Has what the pages take for granted: facts, files, and values of their own for the made-up ones."""

    def __init__(self, memory, fixture):
        self.memory, self.fixture, self.patch = memory, fixture, fixture("monkeypatch")
        cause = fact("Fees rose, so we left Stripe", "fees", "led_to", "Stripe")
        self.fact_id = write(memory, cause, occurred_at="2025-01-01").edges_created[0]
        self.names = {"__name__": "__main__", "memory": memory, "fact_id": self.fact_id}
        team = memory.on_behalf_of(memory.caller.named("ada", "writer", None, teams=["platform"]))
        write(team, fact("Deploys are on Tuesday"), scope="team")
        for name in ("CLAUDE.md", "~/my-project/CLAUDE.md", "~/.claude/projects/-home-ada-shop/memory/MEMORY.md"):
            (path := Path(name).expanduser()).parent.mkdir(parents=True, exist_ok=True)
            path.write_text("# Deploys\n- Never push on Friday\n")
        Path("memory.json").write_text('{"type":"entity","name":"Jo","entityType":"person","observations":["Is here"]}')
        Path("episodes.jsonl").write_text(json.dumps(episode(fact("Invoices go out monthly"))))

    def own(self, line):
        for pattern, value in {
            r"^uv run ": "",
            r"\bf_\w{14}\b": self.fact_id,
            r"\bs_\w{14}\b": lambda _: self.memory.query_memory("shared", digest=True).summaries[0].summary_id,
            r"postgresql://\S+": lambda _: shlex.quote(self.fixture("empty")),
            r"(?<=ECHO_MEMORY_MODEL=)\S+": DEFAULT_MODEL,
            r"(?<= )/(?!dev/)": "./",
            r"produce-episodes": "cat episodes.jsonl",
        }.items():
            line = re.sub(pattern, value, line)
        return line

    def sh(self, code, needs):
        for line in code.replace("\\\n", "").splitlines():
            if not (words := shlex.split(line := self.own(line), comments=True)):
                continue
            plain = words[0] == "echo-memory" and not re.search(r"[|<>$~]", line)
            endless = [more for pattern, more in ENDLESS.items() if re.match(f"echo-memory {pattern}", line)]
            if needs or not_run(line):
                if words[0] == "echo-memory":
                    typer.main.get_command(app).commands[words[1]].make_context(words[1], words[2:])
            elif words[0] == "export":
                self.patch.setenv(*words[1].split("=", 1))
            elif endless:
                run_until_stopped(words + endless[0].split())
            elif plain:  # saves starting a process
                result = CliRunner().invoke(app, words[1:], catch_exceptions=False)
                assert result.exit_code == 0, f"{line}\n{result.output}"
            else:
                done = subprocess.run(["bash", "-eo", "pipefail", "-c", line], capture_output=True, text=True)
                assert done.returncode == 0, f"{line}\n{done.stderr}"

    def console(self, code, needs):
        answer = " --yes" if "[y/N]" in code else ""
        self.sh("\n".join(line + answer for line in re.findall(r"^\$ (.*)", code, re.MULTILINE)), needs)

    def python(self, code, needs):
        compiled = compile(code, "example", "exec")
        if needs:
            return
        if "fact_id" in code:
            self.names["fact_id"] = write(self.memory, fact("Billing is run by Jo")).edges_created[0]
        if "argv" in code or ".jsonl.gz" in code:
            Path("checkpoints.jsonl").write_text(CliRunner().invoke(app, ["checkpoint"]).stdout)
            self.sh("echo-memory backup memory.jsonl.gz", "")
            self.patch.setattr(sys, "argv", ["example", "memory.jsonl.gz"])
        exec(compiled, self.names)

    def json(self, code, needs):
        value = json.loads(code)
        if "session_id" in value and not needs:
            assert self.memory.write_episode(**{"scope": "shared"} | value).edges_created

    def sql(self, code, needs):
        if not (needs or not_run(code)):
            with (connection := self.fixture("sql")).transaction(force_rollback=True):
                connection.execute(code)


def run_until_stopped(command):
    log = Path("printed")
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            until(lambda: log.read_text() or process.poll() is not None)
            assert process.poll() is None and not re.search("Error|Usage", log.read_text()), log.read_text()
        finally:
            process.terminate()


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_work_as_printed(page, memory, request, monkeypatch, tmp_path):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HF_HUB_CACHE", HF_HUB_CACHE)
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    reader, found = Reader(memory, request.getfixturevalue), examples(page)
    code = "".join(code for _, code, _ in found)
    if "consolidate" in code:
        fill(memory)
    for position in re.findall(r"(?:--until|diff) (\d+) ", code)[:1]:  # a log that is long enough
        for start in range(0, int(position), 400):
            write(memory, *(fact(f"Ticket {start + number} is closed") for number in range(400)))
    for language, code, needs in found:
        getattr(reader, language)(code, needs)
