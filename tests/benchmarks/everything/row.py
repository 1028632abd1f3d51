"""A row of the table: one job, and how each interface is asked for it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import parse_qsl

from echo_memory.mcp.toolsets import toolset
from tests.benchmarks.everything.homes import run
from tests.support import EVERY_TOOLSET

TOOLS = {tool.name: tool for tool in toolset(EVERY_TOOLSET).tools}
INTERFACES = ("Python", "stdio", "HTTP", "CLI", "Web")


@dataclass(frozen=True)
class Row:
    """If `name` is a tool's, Python, stdio and HTTP call that tool with what `given` returns.

    `given` takes the stage. It is called anew for each call, and is not timed. In `cli` and `web`, `{braces}` name
    what it returns. `python` takes the memory and the same.
    """

    name: str
    case: str = ""
    given: Callable = lambda _: {}
    cli: str | None = None
    web: str | None = None
    python: Callable | None = None
    own: dict[str, Callable] = field(default_factory=dict)  # by interface: what takes the stage and the same
    env: dict[str, str] = field(default_factory=dict)  # of the command
    status: int = 0  # with which the command should exit
    finds: str | None = None  # a field of Python's result, which is empty if the row missed its aim
    once: bool = False  # it uses something up, or is slow
    whole: bool = False  # its job grows with the memory
    embeds: bool = False  # every fact again, which is the import's cost: so only a small memory is asked

    @property
    def title(self):
        return f"`{self.name}` {self.case}".strip()

    @property
    def interfaces(self):
        tool = TOOLS.get(self.name)
        offered = (tool or self.python, tool, tool and tool.remote, self.cli, self.web)
        return [name for name, offers in zip(INTERFACES, offered, strict=True) if offers or name in self.own]

    def prepare(self, stage, interface):
        """One call, with all done that is not to be timed."""
        given = self.given(stage)
        if self.name in TOOLS and "scope" in TOOLS[self.name].arguments.model_fields:
            given = {"scope": "shared"} | given
        if interface in self.own:
            return partial(self.own[interface], stage, **given)
        if interface == "Python":
            method = partial(self.python, stage.memory) if self.python else getattr(stage.memory, self.name)
            return lambda: self._check(method(**given))
        if interface == "CLI":
            words = [word.format(**given) for word in self.cli.split()]
            env = {name: value.format(**given) for name, value in self.env.items()}
            return partial(run, *words, stdin=given.get("stdin", ""), status=self.status, **env)
        if interface == "Web":
            route, _, query = self.web.partition("?")
            params = {name: value.format(**given) for name, value in parse_qsl(query)}
            client = stage.web
            return lambda: client.get(route, params=params).raise_for_status()
        return partial(_call, getattr(stage, interface.lower()), self.name, given)

    def _check(self, result):
        if self.finds and not getattr(result, self.finds):
            raise RuntimeError(f"the result has no {self.finds}")


def _call(client, tool, given):
    reply = client.call(tool, **given)
    if problem := reply.get("error") or reply.get("degraded"):
        raise RuntimeError(problem)
