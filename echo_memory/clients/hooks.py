"""Claude Code's hooks. Each runs in a new process while the user waits, so nothing is imported before it is needed."""

from __future__ import annotations

import gc
import json
import os
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, NamedTuple, NoReturn

from echo_memory.clients import private_settings
from echo_memory.clients.framing import framed
from echo_memory.errors import InvalidInput

if TYPE_CHECKING:
    from echo_memory.memory import Memory

DEADLINE_SECONDS = 3
CLOSING_SECONDS = 0.05  # whatever is unfinished by then is safe to abandon
DIGEST_FACTS = 12
PROMPT_FACTS = 5
PROMPT_CHARACTERS = 1_000

_MEMORY_FILES = ("claude.md", "claude.local.md", "agents.md", "gemini.md", "memory.md")
_MEMORY_FOLDERS = ("/.claude/rules/", "/.claude/agent-memory/", "/.cursor/rules/")


def run(arguments: Sequence[str]) -> NoReturn:
    """Answer one event and end the process, with status 0 whatever happens: status 2 would erase the prompt."""
    gc.disable()  # collecting takes a good part of the time that imports do, and the process is about to end
    os.environ["HF_HUB_OFFLINE"] = "1"
    replies: SimpleQueue[str] = SimpleQueue()

    def work() -> None:
        with ExitStack() as cleanup:
            try:
                private_settings.adopt()
                replies.put(answer(" ".join(arguments), sys.stdin.buffer.read, cleanup))
            except Exception as error:  # the client shows this only in its debug log
                print(f"echo-memory hook: {error!a}", file=sys.stderr, flush=True)
                replies.put("")

    try:
        worker = threading.Thread(target=work, daemon=True)
        worker.start()
        print(replies.get(timeout=_deadline()), end="", flush=True)
        worker.join(CLOSING_SECONDS)
    except Empty:
        print("echo-memory hook: out of time: ECHO_MEMORY_HOOK_SECONDS allows more", file=sys.stderr, flush=True)
    finally:
        os._exit(0)


def answer(argument: str, read: Callable[[], bytes], cleanup: ExitStack) -> str:
    """What to print for an event, which is nothing unless there is something to add to the conversation."""
    wanted = argument.lower().replace("-", "").replace("_", "")
    if not (event := next((event for event in EVENTS if event.name.lower() == wanted), None)):
        raise InvalidInput(f"name one event: {', '.join(event.argument for event in EVENTS)}")
    given = json.loads(read().strip() or "{}")
    with suppress(OSError, ValueError):
        os.chdir(_text(given, "cwd"))  # which names the project
    if context := event.respond(given, cleanup):
        return json.dumps({"hookSpecificOutput": {"hookEventName": event.name, "additionalContext": context}})
    return ""


def _deadline() -> float:
    try:
        seconds = float(os.environ.get("ECHO_MEMORY_HOOK_SECONDS", ""))
    except ValueError:
        return DEADLINE_SECONDS
    return min(seconds, threading.TIMEOUT_MAX / 2) if seconds > 0 else DEADLINE_SECONDS


def _text(given: object, *keys: str) -> str:
    """The text at some keys of the input, which is empty if there is none."""
    for key in keys:
        given = given.get(key) if isinstance(given, dict) else None
    return given if isinstance(given, str) else ""


def _digest(_: object, cleanup: ExitStack) -> str:
    memory = _open(cleanup)
    project = memory.caller.project
    most = DIGEST_FACTS if project else 100
    reply = memory.query_memory("all", digest=True, top_k=most, project=project, max_chars=10**6)
    facts = [fact for fact in reply.facts if project or not fact.provenance.project]
    waiting = reply.pending_ingest.count if reply.pending_ingest else 0
    summaries = reply.summaries if project else []  # which would otherwise be of any project
    return framed("the latest facts of this project", facts[:DIGEST_FACTS], summaries, waiting)


def _relevant(given: object, cleanup: ExitStack) -> str:
    prompt = _text(given, "prompt").strip()
    if len(prompt) > PROMPT_CHARACTERS:  # people ask before what they paste, or after it
        prompt = f"{prompt[: PROMPT_CHARACTERS // 2]} {prompt[-PROMPT_CHARACTERS // 2 :]}"
    if not any(map(str.isalnum, prompt)):
        return ""
    query = prompt.replace("\0", " ").encode(errors="replace").decode()
    memory = _open(cleanup)
    reply = memory.query_memory("all", query, PROMPT_FACTS, max_chars=10**6)
    return framed("facts that may bear on this prompt", reply.facts)


def _edited(given: object, cleanup: ExitStack) -> str:
    """Queue a memory file. If it was imported, keep its notes in step too, or its old text would be recalled."""
    path = Path(_text(given, "tool_input", "file_path")).absolute()
    if _is_memory_file(path) and path.is_file():
        from echo_memory.importers.documents import read_document

        memory, document = _open(cleanup), read_document(path)
        if memory.documents.has_notes("shared", document.path):
            from echo_memory.importers.markdown import read_file

            memory.import_lines([read_file(path)], "shared")
        else:
            memory.documents.queue("shared", document)
    return ""


def _is_memory_file(path: Path) -> bool:
    if path.suffix.lower() not in (".md", ".mdc"):
        return False
    in_folder = any(folder in path.as_posix() for folder in _MEMORY_FOLDERS)
    return in_folder or path.name.lower() in _MEMORY_FILES or (path.match("projects/*/memory/*") and _is_claudes(path))


def _is_claudes(path: Path) -> bool:
    from echo_memory.clients.catalogue import claude_folder

    return path.parents[3].resolve() == claude_folder().resolve()


def _open(cleanup: ExitStack) -> Memory:
    from echo_memory.memory import Memory

    # With a background thread, a query waits neither for a download nor for a large backlog.
    agent = os.environ.get("ECHO_MEMORY_AGENT_ID") or "claude-code"
    return cleanup.enter_context(Memory(agent_id=agent, background=True))


class Event(NamedTuple):
    name: str
    argument: str
    respond: Callable[[object, ExitStack], str]
    matcher: str | None = None  # the tools that it follows


EVENTS = (
    Event("SessionStart", "session-start", _digest),
    Event("UserPromptSubmit", "user-prompt-submit", _relevant),
    Event("PostToolUse", "post-tool-use", _edited, "Write|Edit|MultiEdit"),
)
