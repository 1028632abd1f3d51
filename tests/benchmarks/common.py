"""What benchmarks share: reading stores of evaluation data, timing, and driving a server over MCP.

A store is a folder with `episodes.jsonl.gz`, whose lines are `write_episode` arguments, and
`questions.jsonl.gz`. A set is a folder of stores.
"""

import contextlib
import gzip
import json
import os
import statistics
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from mcp import ClientSession
from mcp.client.stdio import StdioServerParameters, stdio_client


@dataclass(frozen=True)
class Question:
    query: str
    gold: list[list[str]]  # the items that an answer needs; any one of an item's sentences counts
    stale: list[str]  # replaced sentences, which must not come back

    def recall(self, found: Iterable[str]) -> float:
        found = {sentence.casefold() for sentence in found}
        return statistics.mean(any(sentence.casefold() in found for sentence in item) for item in self.gold)

    def stale_among(self, found: Iterable[str]) -> int:
        found = {sentence.casefold() for sentence in found}
        return sum(sentence.casefold() in found for sentence in self.stale)


@dataclass(frozen=True)
class Store:
    episodes: list[dict]
    questions: list[Question]

    @property
    def sentences(self) -> list[str]:
        return [fact["fact"] for episode in self.episodes for fact in episode["facts"]]


def rows(path: Path):
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        yield from map(json.loads, lines)


def read_stores(folder: Path) -> list[Store]:
    stores = [
        Store(
            list(rows(path.with_name("episodes.jsonl.gz"))),
            [Question(row["query"], row["gold"], row.get("stale", [])) for row in rows(path)],
        )
        for path in sorted(folder.rglob("questions.jsonl.gz"))
    ]
    if not stores:
        raise SystemExit(f"no store with questions under {folder}")
    return stores


def joined(stores: list[Store]) -> Store:
    """The stores as one, with their sessions kept apart."""
    episodes = [
        episode | {"session_id": f"{number}-{episode['session_id']}"}
        for number, store in enumerate(stores)
        for episode in store.episodes
    ]
    return Store(episodes, [question for store in stores for question in store.questions])


class Timings:
    def __init__(self) -> None:
        self.seconds: list[float] = []

    @contextlib.contextmanager
    def measure(self):
        start = time.perf_counter()
        yield
        self.seconds.append(time.perf_counter() - start)

    def percentile_ms(self, percent: int) -> float:
        ordered = sorted(self.seconds)
        return round(1000 * ordered[len(ordered) * percent // 100], 2)


def product_environment(home: Path) -> dict[str, str]:
    """Default settings in a scratch home, whatever the caller's own are."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("ECHO_MEMORY_")}
    inherited.pop("PYTHONDONTWRITEBYTECODE", None)  # with it, each start compiles the product, as no user's does
    return inherited | {"ECHO_MEMORY_HOME": str(home), "ECHO_MEMORY_AGENT_ID": "benchmark"}


@contextlib.asynccontextmanager
async def connect(server: StdioServerParameters, log: Path):
    with log.open("a") as errors:
        async with stdio_client(server, errors) as streams, ClientSession(*streams) as client:
            await client.initialize()
            yield client


class ToolError(Exception):
    pass


async def call(client: ClientSession, tool: str, **arguments) -> str:
    result = await client.call_tool(tool, arguments)
    text = "".join(part.text for part in result.content)
    if result.is_error:
        raise ToolError(f"{tool}: {text}")
    return text
