"""Which tools a server offers, and what it tells an agent about them."""

from typing import NamedTuple

from echo_memory.errors import InvalidInput
from echo_memory.mcp import record_tools, tools
from echo_memory.mcp.tools import Tool


class Toolset(NamedTuple):
    tools: tuple[Tool, ...]
    instructions: str


_TOOLSETS = {
    "core": Toolset(tools.TOOLS, tools.INSTRUCTIONS),
    "shared": Toolset(record_tools.TOOLS, record_tools.INSTRUCTIONS),
}


def toolset(names: str) -> Toolset:
    """The toolsets in a list such as `core,shared`, as one."""
    wanted = set(names.lower().replace(",", " ").split())
    if not wanted or not wanted <= _TOOLSETS.keys():
        raise InvalidInput(f"{names[:60]!r} is not known: use core, shared or core,shared")
    chosen = [each for name, each in _TOOLSETS.items() if name in wanted]
    offered = tuple(tool for each in chosen for tool in each.tools)
    return Toolset(offered, "\n\n".join(each.instructions for each in chosen))
