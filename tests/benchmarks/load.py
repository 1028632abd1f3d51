"""Many tenants over HTTP on loopback, with a server process killed midway.

    python -m tests.benchmarks.load [--seconds 300] [--workers 2]

Each client sends its next call as soon as the last is answered, so latency is mostly the wait behind the others. All
tenants use the same user, entity and query words, and each fact carries its tenant's number. The exit status is 1 if an
acknowledged write was lost or stored twice, a fact crossed tenants, a call was refused, or the log does not verify.
"""

import argparse
import asyncio
import contextlib
import json
import random
import re
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from echo_memory import Memory
from echo_memory.importers.json_lines import read_lines
from echo_memory.storage.embedded import EmbeddedServer
from tests.access.web import HEADERS, message, serving_processes, until
from tests.benchmarks.common import Timings, product_environment
from tests.support import episode, fact

SERVICES = [
    f"{area} {part}"
    for area in ["billing", "search", "checkout", "identity", "shipping", "catalog", "reporting", "support"]
    for part in ["api", "worker", "database", "gateway", "scheduler", "dashboard"]
]
VERBS = ["depends on", "sends events to", "reads settings from", "was migrated after", "shares a queue with"]
REASONS = ["to cut latency", "since the outage", "for the audit", "during the night", "until the next release"]


def new_fact(chance: random.Random, tenant: int, serial: str) -> dict:
    source, target = chance.sample(SERVICES, 2)
    verb = chance.choice(VERBS)
    sentence = f"The {source} {verb} the {target} {chance.choice(REASONS)} (tenant {tenant}, note {serial})"
    return fact(sentence, source, verb, target)


class Connection:
    """The least that speaks HTTP/1.1, since the clients share the machine with the server."""

    def __init__(self, url: str, token: str) -> None:
        self._address, self._streams = urlsplit(url), None
        headers = HEADERS | {"Host": self._address.netloc, "Authorization": f"Bearer {token}"}
        headers["MCP-Protocol-Version"] = "2025-11-25"
        self._head = "POST /mcp HTTP/1.1\r\n" + "".join(f"{name}: {value}\r\n" for name, value in headers.items())

    async def call(self, tool: str, arguments: dict) -> dict:
        body = json.dumps(message(tool, arguments))
        self._streams = self._streams or await asyncio.open_connection(self._address.hostname, self._address.port)
        reader, writer = self._streams
        writer.write(f"{self._head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        head = await reader.readuntil(b"\r\n\r\n")
        reply = json.loads(await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1])))
        if b"connection: close" in head.lower():
            self.close()
        return json.loads(reply["result"]["content"][0]["text"]) if "result" in reply else reply

    def close(self) -> None:
        if self._streams:
            self._streams[1].close()
        self._streams = None


class Run:
    def __init__(self, options: argparse.Namespace, url: str, server: psutil.Process, database: psutil.Process) -> None:
        self.options, self.url, self.server, self.database = options, url, server, database
        self.timings = defaultdict(Timings)
        self.counts = Counter(crossed=0, refused=0, resent=0, degraded=0, empty=0)
        self.acknowledged = defaultdict(dict)  # by tenant and fact id: the sentence
        self.samples = []
        self.cpu = defaultdict(dict)  # by part and process: seconds so far
        self.began = time.monotonic()

    async def client(self, number: int, tenant: int, token: str) -> None:
        chance, connection, serial = random.Random(number), Connection(self.url, token), 0
        while time.monotonic() < self.began + self.options.seconds:
            if chance.random() < 0.8:
                query = f"what {chance.choice(VERBS)} the {chance.choice(SERVICES)}"
                reply = await self.call(connection, "query_memory", {"scope": "all", "query": query})
                self.counts["degraded"] += "degraded" in reply
                self.counts["empty"] += not reply.get("facts")
            else:
                item = new_fact(chance, tenant, f"{number}.{(serial := serial + 1)}")
                reply = await self.call(connection, "write_episode", episode(item, scope="org"))
                for fact_id in reply.get("edges_created", []) + reply.get("restated", []):
                    self.acknowledged[tenant][fact_id] = item["fact"]
            self.counts["refused"] += "error" in reply
            self.counts["crossed"] += any(int(n) != tenant for n in re.findall(r"\(tenant (\d+)", str(reply)))
        connection.close()

    async def call(self, connection: Connection, tool: str, arguments: dict) -> dict:
        with self.timings[tool].measure():
            for _ in range(100):
                try:
                    return await asyncio.wait_for(connection.call(tool, arguments), 60)
                except (ConnectionError, asyncio.IncompleteReadError):
                    self.counts["resent"] += 1
                    connection.close()
                    await asyncio.sleep(0.05)
        raise SystemExit("the server is gone")

    def workers(self) -> list[psutil.Process]:
        found = []
        for child in self.server.children():
            with contextlib.suppress(psutil.NoSuchProcess):  # the killed one, until it is reaped
                found += [child] if "spawn_main" in " ".join(child.cmdline()) else []
        return found

    def read_cpu(self) -> dict[str, float]:
        parts = {"server": self.workers(), "database": self.database.children(), "clients": [psutil.Process()]}
        for part, processes in parts.items():
            for process in processes:
                with contextlib.suppress(psutil.NoSuchProcess):
                    self.cpu[part][process.pid] = sum(process.cpu_times()[:2])
        return {part: sum(seconds.values()) for part, seconds in self.cpu.items()}

    def calls(self) -> int:
        return sum(len(each.seconds) for each in self.timings.values())

    async def watch(self) -> None:
        step, calls = self.options.seconds / 10, 0
        for number in range(1, 11):
            await asyncio.sleep(self.began + number * step - time.monotonic())
            self.read_cpu()
            sizes = [round(worker.memory_info().rss / 2**20) for worker in self.workers()]
            rate, calls = round((self.calls() - calls) / step), self.calls()
            self.samples.append({"second": round(number * step), "calls_per_second": rate, "workers_mb": sizes})
            if number == 5:
                max(self.workers(), key=lambda worker: len(worker.net_connections())).kill()

    async def run(self, tokens: list[tuple[int, str]]) -> dict:
        before = self.read_cpu()
        psutil.cpu_percent()
        await asyncio.gather(self.watch(), *(self.client(number, *each) for number, each in enumerate(tokens)))
        seconds, calls = time.monotonic() - self.began, self.calls()
        spent = {part: total - before[part] for part, total in self.read_cpu().items()}
        busy, cores = sum(spent.values()) / seconds, psutil.cpu_count()
        others = max(0, psutil.cpu_percent() / 100 * cores - busy)
        if others > 0.25 * cores:
            limit = "other programs: run it on a quiet machine"
        elif busy > 0.85 * min(cores, self.options.workers):
            limit = f"CPU, most of it in the {max(spent, key=spent.get)}"
        else:
            limit = "waiting, for locks or the disk: cores were left idle"
        return {
            "calls_per_second": round(calls / seconds),
            "latency_ms": {
                tool: {"p50": each.percentile_ms(50), "p99": each.percentile_ms(99)}
                for tool, each in self.timings.items()
            },
            "cpu_ms_per_call": {part: round(1000 * total / calls, 2) for part, total in spent.items()},
            "cores_busy": round(busy, 2),
            "cores_of_other_programs": round(others, 2),
            "limited_by": limit,
            **self.counts,
            "over_time": self.samples,
        }


def prepare(home: Path, options: argparse.Namespace) -> list[tuple[int, str]]:
    tokens = []
    for tenant in range(options.tenants):
        chance, path = random.Random(tenant), home / "facts.jsonl"
        lines = [episode(new_fact(chance, tenant, f"s{number}"), scope="org") for number in range(options.facts)]
        path.write_text("\n".join(map(json.dumps, lines)))
        with member(home, tenant) as memory:
            with path.open("rb") as file:
                memory.import_lines(read_lines(file))
            for number in range(tenant, options.clients, options.tenants):
                user, org = f"user {number // options.tenants}", memory.caller.org
                issued = memory.access.create_token(user=user, agent="load", org=org, allow={"all": ["write"]})
                tokens.append((tenant, issued.token))
    return tokens


def member(home: Path, tenant: int) -> Memory:
    return Memory(home=home, database_url="", owner_url="", org_id=f"tenant {tenant}", project="", background=False)


def audit(home: Path, run: Run) -> dict:
    """Compares what clients were told with what the log holds."""
    lost = twice = misplaced = 0
    for tenant in range(run.options.tenants):
        with member(home, tenant) as memory:
            held = {each.fact_id: each.fact for each in memory.auditor.replay("org")}
        lost += len(run.acknowledged[tenant].items() - held.items())
        twice += len(held) - len(set(held.values()))
        misplaced += sum(f"(tenant {tenant}," not in sentence for sentence in held.values())
    with member(home, 0) as memory:
        problems = len(memory.verifier.verify().problems)
    written = sum(map(len, run.acknowledged.values()))
    return {"acknowledged": written, "lost": lost, "stored_twice": twice, "misplaced": misplaced, "damage": problems}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in {"seconds": 300, "workers": 2, "clients": 64, "tenants": 16}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--facts", type=int, default=500, help="that each tenant has at the start")
    options = parser.parse_args()
    if options.workers < 2:
        parser.error("one worker is killed, so there must be at least two")
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        try:
            tokens = prepare(home, options)
            database = psutil.Process(int(next(home.rglob("postmaster.pid")).read_text().split()[0]))
            arguments, env = ["--workers", str(options.workers)], product_environment(home)
            with serving_processes(home / "http.log", *arguments, env=env) as (site, server):
                until(lambda: all(site.http.get("/readyz").is_success for _ in range(20)))  # from every worker
                run = Run(options, site.url, psutil.Process(server.pid), database)
                result = asyncio.run(run.run(tokens))
            result |= audit(home, run)
        finally:
            EmbeddedServer(home).stop()
    print(json.dumps(result, indent=1))
    raise SystemExit(any(result[key] for key in ("lost", "stored_twice", "crossed", "misplaced", "refused", "damage")))


if __name__ == "__main__":
    main()
