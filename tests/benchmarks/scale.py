"""Buries two question sets under unrelated history, at several sizes, and measures recall, speed and cost.

    uv run python -m tests.benchmarks.scale --data FOLDER --home SCRATCH [--sizes 10000 100000 1000000] [--consolidate]

Each size is a space of its own in one database, beside one with nothing on top and a thousand small ones. All are
asked through MCP, in turns, so that noise falls on them alike. What the home already holds is not imported again.

Each stage restarts PostgreSQL, with its files in the operating system's cache. Then come 300 questions from another
set, timed as "after a start", and only then the measured ones. No question is asked twice in a stage.
"""

import argparse
import asyncio
import contextlib
import itertools
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections import Counter, defaultdict
from pathlib import Path

import psutil
from mcp.client.stdio import StdioServerParameters

from echo_memory import Memory
from echo_memory.writing.imports import Line
from tests.benchmarks.common import Timings, call, connect, product_environment, read_stores, rows

COMMAND = [sys.executable, "-m", "echo_memory"]
SETS = ("corrections", "notes")  # the first store of each
TOPICS = ("sign an agreement with", "accuse", "send aid to", "negotiate with", "visit", "threaten")


def history(data, facts):
    """Dated events, written as of now. Each further pass moves their years back, so that the hubs go on growing."""
    for lap in itertools.count():
        for episode in rows(data / "history/icews/episodes.jsonl.gz"):
            if facts <= 0:
                return
            del episode["occurred_at"]
            for fact in episode["facts"]:
                fact["fact"] = re.sub(
                    r"\d{4}(?=-\d\d-\d\d\.$)", lambda y, lap=lap: str(int(y[0]) - 14 * lap), fact["fact"]
                )
            facts -= len(episode["facts"])
            yield episode


def run(home, user, *arguments):
    """Run a command, and return the seconds that it took and its peak memory in MB."""
    start, peak = time.perf_counter(), 0
    env = product_environment(home) | {"ECHO_MEMORY_USER_ID": user}
    with psutil.Popen([*COMMAND, *map(str, arguments)], env=env, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.2)
    if process.returncode:
        raise SystemExit(f"{arguments[0]} failed")
    return time.perf_counter() - start, peak // 2**20


def database_bytes(memory):
    return memory._store.database.read(lambda tx: tx.value("SELECT pg_database_size(current_database())"))


def fill(memory, data, stores, size):
    """Returns what the import cost, and a time about halfway through it. Both are kept in the home."""
    home, user = memory.settings.home, f"size-{size}"
    if (kept := home / f"{user}.json").exists():
        return json.loads(kept.read_text())
    own = memory.acting_as(user_id=user)
    own.import_lines(Line(0, episode) for store in stores for episode in store.episodes)
    cost = {"halfway": time.time()}
    if size:
        before = database_bytes(memory)
        with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
            file.writelines(json.dumps(episode) + "\n" for episode in history(data, size))
            file.flush()
            seconds, peak = run(home, user, "import", file.name)
        middle = next(itertools.islice(history(data, size), size // 40, None))["facts"][0]["fact"]
        (found,) = own.query_memory("shared", middle, top_k=1).facts
        cost = {"halfway": found.date.timestamp(), "import_facts_per_s": round(size / seconds), "import_mb": peak}
        cost["bytes_per_fact"] = (database_bytes(memory) - before) // size
    kept.write_text(json.dumps(cost))
    return cost


def fill_small(memory, store, count):
    """Spaces of ten facts each."""
    facts = [fact for episode in store.episodes for fact in episode["facts"]]
    for number in range(count):
        episode = store.episodes[0] | {"facts": [facts[(number + step) % len(facts)] for step in range(10)]}
        memory.acting_as(user_id=f"small-{number}").import_lines([Line(0, episode)])


def calls(data, stores):
    """(kind, tool, arguments, the question if it is one). `as_of` is filled in for each size."""
    named = Counter(end for e in history(data, 10_000) for f in e["facts"] for end in (f["source"], f["target"]))
    hubs = [name for name, _ in named.most_common(10)]
    asked = [f"Whom did {hub} {topic}?" for topic in TOPICS for hub in hubs]
    for question in read_stores(data / "dialogue")[1].questions[:50] + read_stores(data / "multihop")[0].questions[:49]:
        yield "after a start", "query_memory", {"query": question.query}, None
    for one in itertools.islice(history(data, 100_000), 0, 2_010, 10):
        yield "after a start", "query_memory", {"query": one["facts"][0]["fact"]}, None
    for name, store in zip(SETS, stores, strict=True):
        yield from ((name, "query_memory", {"query": question.query}, question) for question in store.questions)
    for query, (one, other) in zip(asked, itertools.permutations(hubs, 2), strict=False):
        yield "hub", "query_memory", {"query": query}, None
        yield "as_of", "query_memory", {"query": query.replace("Whom did", "Did"), "as_of": None}, None
        yield "about", "query_memory", {"about": [other]}, None
        yield "about two", "query_memory", {"about": [one, other]}, None
        yield "about with query", "query_memory", {"about": [other], "query": query.split(maxsplit=3)[-1]}, None
        yield "digest", "query_memory", {"digest": True}, None
    for kind, sources in (("write", [f"service {uuid.uuid4()}" for _ in asked]), ("write on a hub", hubs * 6)):
        for source in sources:
            fact = {"source": source, "relation_type": "consult", "confidence": "extracted"}
            fact["fact"] = f"{source} chose to consult the ledger, entry {uuid.uuid4().hex[:8]}."
            episode = {"session_id": "s", "entities": [{"name": source, "type": "actor"}], "facts": [fact]}
            yield kind, "write_episode", episode, None


async def measure(home, costs, planned, small_spaces):
    timings, recalls = defaultdict(Timings), defaultdict(list)
    async with contextlib.AsyncExitStack() as stack:
        clients, servers = {}, {}
        for size in [*costs, "small"]:
            user = f"small-{small_spaces // 2}" if size == "small" else f"size-{size}"
            env = product_environment(home) | {"ECHO_MEMORY_USER_ID": user}
            server = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "serve"], env=env)
            clients[size] = await stack.enter_async_context(connect(server, home / "benchmark.log"))
            servers[size] = max(psutil.Process().children(), key=lambda child: child.create_time())
            for query in ("ready?", "Who visited China?") * 5:
                await call(clients[size], "query_memory", scope="shared", query=query)
        for kind, tool, arguments, question in planned:
            for size, cost in costs.items():
                given = arguments | ({"as_of": cost["halfway"]} if "as_of" in arguments else {})
                with timings[size, kind].measure():
                    reply = json.loads(await call(clients[size], tool, scope="shared", **given))
                if question:
                    recalls[size, kind].append(question.recall(fact["fact"] for fact in reply["facts"]))
            if kind == "notes":
                with timings["small", kind].measure():
                    await call(clients["small"], tool, scope="shared", **arguments)
        found = json.loads(await call(clients["small"], "query_memory", scope="shared", query="Caroline and Melanie"))
        results = {size: {"server_mb": servers[size].memory_info().rss // 2**20} for size in clients}
    results["small"]["facts_found_of_10"] = len(found["facts"])
    for (size, kind), each in timings.items():
        results[size][f"{kind}: p50_ms"] = each.percentile_ms(50)
        results[size][f"{kind}: p95_ms"] = each.percentile_ms(95)
    for (size, kind), each in recalls.items():
        results[size][f"{kind}: recall@10"] = round(statistics.mean(each), 3)
    return results


def restart(home):
    run(home, "operator", "stop")
    for path in (home / "postgres/data/base").rglob("*"):
        if path.is_file():
            with path.open("rb") as file, Path(os.devnull).open("wb") as nowhere:
                shutil.copyfileobj(file, nowhere)


def show(title, results):
    print(f"\n| {title} | " + " | ".join(map(str, results)) + " |\n|" + "---|" * (len(results) + 1))
    for figure in dict.fromkeys(name for each in results.values() for name in each if name != "halfway"):
        print(f"| {figure} | " + " | ".join(str(each.get(figure, "")) for each in results.values()) + " |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder of the evaluation sets")
    parser.add_argument("--home", type=Path, required=True, help="a scratch home")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--small-spaces", type=int, default=1_000)
    parser.add_argument("--consolidate", action="store_true", help="then measure again, as if a year had passed")
    parser.add_argument("--json", type=Path, help="write the figures here too")
    args = parser.parse_args()
    stores, report = [read_stores(args.data / name)[0] for name in SETS], {}
    try:
        with Memory(home=args.home, database_url="", project="", background=False) as memory:
            costs = {size: fill(memory, args.data, stores, size) for size in [0, *args.sizes]}
            fill_small(memory, stores[1], args.small_spaces)
            for stage in ["as imported"] + ["consolidated"] * args.consolidate:
                if stage == "consolidated":
                    before = database_bytes(memory)
                    seconds, peak = run(args.home, "operator", "consolidate", "--now", int(time.time()) + 365 * 86_400)
                    added = (database_bytes(memory) - before) // sum(args.sizes)
                    print(f"\nConsolidating all took {seconds:.0f} s and {peak} MB, and added {added} bytes a fact.")
                restart(args.home)
                measured = asyncio.run(measure(args.home, costs, list(calls(args.data, stores)), args.small_spaces))
                report[stage] = {size: costs.get(size, {}) | each for size, each in measured.items()}
                show(stage, report[stage])
    finally:
        run(args.home, "operator", "stop")
    if args.json:
        args.json.write_text(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
