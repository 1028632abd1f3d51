"""One run's memory: its interfaces, each started when it is first used, and the things in it that rows aim at."""

import contextlib
import itertools
import re
import subprocess
import time
from functools import cached_property

import httpx2

from echo_memory import Memory
from tests.access.web import serving_processes
from tests.benchmarks.everything import data
from tests.benchmarks.everything.homes import PROJECT, USER, run, write_lines
from tests.support import COMMAND, EVERY_TOOLSET, Product

SERVE = ("--tools", EVERY_TOOLSET)
NEXT_YEAR = int(time.time()) + 365 * 86_400


class Stage(contextlib.ExitStack):
    def __init__(self, folder, size, samples):
        super().__init__()
        self.folder, self.size, self._samples = folder, size, samples
        self.new = data.Data(size, seed=1)  # makes what is not stored yet
        self.memory = self.enter_context(Memory())
        self._serials = itertools.count(size)
        self.memory.warm_up()
        self.head = self.memory.explorer.graph("shared").head
        self.early, self.halfway = (
            self.memory.explorer.graph("shared", at=self.head // part).event.timestamp.isoformat() for part in (20, 2)
        )
        run("recall", "ready?")  # compiles the product, if that is needed

    @cached_property
    def stdio(self):
        return self._warm(self.enter_context(Product().client(args=("serve", *SERVE))))

    @cached_property
    def http(self):
        site, _ = self.enter_context(serving_processes(self.folder / "http.log", *SERVE, "--rate", "100000"))
        return self._warm(self.enter_context(site.client(self.token().token, f"/mcp?project={PROJECT}")))

    @cached_property
    def web(self):
        line = self.enter_context(started("ui", "--no-open"))
        address, token = re.search(r"(http://[\d.:]+)/.*token=([\w-]+)", line).groups()
        client = self.enter_context(httpx2.Client(base_url=f"{address}/api/", trust_env=False, timeout=600))
        key = client.post("session", headers={"Authorization": f"Bearer {token}"}).json()["key"]
        client.headers["Authorization"] = f"Bearer {key}"
        client.get("search", params={"scope": "shared", "query": "ready?"})
        return client

    def _warm(self, client):
        while "degraded" in client.call("query_memory", scope="shared", query="ready?"):
            time.sleep(0.2)
        return client

    def settle(self):
        """Finish the background work that one measurement left, so that the next does not pay for it."""
        self.memory.log_recalls()
        for space in self.memory.operator.spaces(None):
            self.memory._store.catch_up(space.id)

    def serial(self):
        return next(self._serials)

    def stored(self, shape):
        return self.new.chance.choice(self._samples[shape])

    def question(self, shape):
        """The middle of a stored sentence."""
        sentence = self.stored(shape)["fact"]
        return sentence[len(sentence) // 8 : -len(sentence) // 8][-120:]

    def company(self):
        return data.client(self.new.chance.randrange(self.new.clients))

    def write(self, *facts):
        return self.memory.write_episode(**data.episode("set-up", list(facts))).edges_created

    def found(self, **arguments):
        return self.memory.query_memory("shared", **arguments).facts[0].fact_id

    def fact_id(self, shape):
        return self.found(query=self.stored(shape)["fact"])

    def link_of_chain(self, share):
        return self.found(about=data.CHAIN, valid_at=self.new.date(share))

    def node_id(self, name):
        return next(each.node_id for each in self.memory.list_entities("shared", name).entities if each.name == name)

    def token(self):
        return self.memory.access.create_token(user=USER, agent=USER)

    def file(self, name, text):
        (path := self.folder / name).write_text(text)
        return path

    def episodes_file(self, count):
        lines = (data.episode(f"import {self.serial()}", [self.new.plain()]) for _ in range(count))
        return write_lines(self.folder / "episodes.jsonl", lines)

    @cached_property
    def hub_id(self):
        return self.node_id(data.HUB)

    @cached_property
    def archive(self):
        if not (path := self.folder / "archive.jsonl.gz").exists():
            run("backup", path)
        return path

    @cached_property
    def summary_id(self):
        """Of the highest summary. Asking for it consolidates the memory, unless a row has done so."""
        self.memory.consolidate(now=NEXT_YEAR)
        return max(self.memory.explorer.summaries("shared"), key=lambda each: each.fact_count).summary_id


@contextlib.contextmanager
def started(*arguments):
    """A command that runs until it is stopped. Gives its first line."""
    with subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        try:
            yield process.stdout.readline().decode()
        finally:
            process.terminate()
