"""Fills a home once and keeps it. Each run works on a copy."""

import contextlib
import json
import os
import shutil
import subprocess
import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from huggingface_hub.constants import HF_HUB_CACHE

from echo_memory import Memory
from echo_memory.instants import SECOND
from echo_memory.projections.heat import HALF_LIFE
from echo_memory.storage.embedded import EmbeddedServer
from echo_memory.writing.documents import Document
from echo_memory.writing.imports import Line
from tests.benchmarks.common import product_environment
from tests.benchmarks.everything.data import Data, episode
from tests.support import COMMAND

USER, PROJECT, SMALL_PROJECT = "benchmark", "atlas", "sidecar"
CLIENTS_FOLDERS = ("HOME", "XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME")


def run(*arguments, stdin="", status=0, **env):
    """Run a command, and return its peak memory in MB."""
    command, peak, ended = [*COMMAND, *map(str, arguments)], 0, threading.Event()
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    process = psutil.Popen(command, env=os.environ | env, text=True, **streams)

    def watch():  # the peak that the system reports for a child includes its parent's
        nonlocal peak
        with contextlib.suppress(psutil.Error):
            while not ended.wait(0.05):
                peak = max(peak, process.memory_info().rss)

    threading.Thread(target=watch).start()
    errors = process.communicate(stdin)[1]
    ended.set()
    if process.returncode != status:
        raise RuntimeError(f"status {process.returncode}: {errors[-500:]}")
    return peak // 2**20


def write_lines(path, lines):
    with path.open("w") as file:
        file.writelines(json.dumps(line) + "\n" for line in lines)
    return path


@contextlib.contextmanager
def settled_in(folder):
    """Default settings, for this process and those that it starts, with the home and clients' files in a folder."""
    env = product_environment(folder / "home") | dict.fromkeys(CLIENTS_FOLDERS, str(folder))
    env |= {"HF_HUB_CACHE": HF_HUB_CACHE, "ECHO_MEMORY_USER_ID": USER, "ECHO_MEMORY_PROJECT": PROJECT}
    os.environ.clear()
    os.environ.update(env | {"ECHO_MEMORY_HOOK_SECONDS": "600"})
    try:
        yield
    finally:
        for home in folder.glob("home*"):
            EmbeddedServer(home).stop()


def filled(folder: Path, size: int) -> dict:
    """Returns what the import cost, and samples of what it stored."""
    kept = folder / "filled.json"
    # In an older home, servers would begin to consolidate while they were being timed.
    if not kept.exists() or time.time() - kept.stat().st_mtime > HALF_LIFE / SECOND / 2:
        shutil.rmtree(folder / "home", ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
        with settled_in(folder):
            data = Data(size)
            path, start = write_lines(folder / "lines.jsonl", data.lines()), time.perf_counter()
            cost = {"mb": run("import", path), "ms": 1000 * (time.perf_counter() - start)}
            path.unlink()
            add_the_rest(data)
        kept.write_text(json.dumps({"import": cost, "samples": data.samples}))
    return json.loads(kept.read_text())


def add_the_rest(data):
    with Memory(background=False) as memory:
        for number in range(data.size // 200):
            memory.documents.queue("shared", Document(f"/notes/{number}.md", "A note"))
        few = episode("on the side", [data.plain() for _ in range(10)])
        memory.acting_as(project=SMALL_PROJECT).import_lines([Line(0, few)])
        memory.import_lines(Line(0, each) for each in data.refrains())


@contextlib.contextmanager
def copy_of(folder: Path):
    with TemporaryDirectory(dir=folder, prefix="run-") as name:
        EmbeddedServer(folder / "home").stop()
        subprocess.run(["cp", "-a", folder / "home", name], check=True)  # keeps the owner, as `copytree` does not
        os.sync()
        with settled_in(Path(name)):
            yield Path(name)
