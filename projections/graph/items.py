"""Reads of the records that are items: their entity's name is a namespace, whose labels are joined by dots."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from echo_memory.projections.generations import HERE, Generation
from echo_memory.projections.graph.keyed import INDEXED_CHARACTERS, SESSION, own_fact
from echo_memory.projections.graph.records import LIVE
from echo_memory.projections.graph.views import View
from echo_memory.storage.transaction import Row, integers

TYPE = "namespace"

_BELOW = "starts_with(entity_name || '.', %(prefix)s)"
_NEWEST = f"""FROM (SELECT * FROM echo.record WHERE {HERE} AND node >= %(first)s AND node < %(last)s AND {LIVE}
                    AND {_BELOW} ORDER BY position DESC OFFSET 0) r, {own_fact("r")}"""


def newest(graph: Generation, prefix: str, limit: int | None) -> list[int]:
    """The facts' keys of the live items in a namespace and below it, the last written first."""
    return [
        key
        for (key,) in graph.rows(f"SELECT fact_key {_NEWEST} LIMIT %(limit)s::bigint", **_range(prefix), limit=limit)
    ]


def namespaces(graph: Generation, prefix: str) -> list[str]:
    """Those that have a live item. It steps from one to the next, past the other items of each."""
    following = (
        f"SELECT node FROM echo.record WHERE {HERE} AND latest AND node < %(last)s AND {{}} ORDER BY node LIMIT 1"
    )
    rows = graph.rows(
        f"""WITH RECURSIVE each (name) AS (
                ({following.format("node >= %(first)s")})
                UNION ALL SELECT n.* FROM each, LATERAL ({following.format("node > name")}) n)
            SELECT entity_name FROM each, LATERAL (
                SELECT entity_name FROM echo.record WHERE {HERE} AND node = name AND {LIVE} LIMIT 1) alive
            WHERE {_BELOW}""",
        **_range(prefix),
    )
    return [name for (name,) in rows]


@dataclass(frozen=True)
class ItemView(View):
    """The facts of the live items below a namespace and, if `among` is given, only those."""

    prefix: str = ""
    among: Collection[int] | None = None

    @cached_property
    def shown(self) -> str:
        if self.among is not None:
            return f"({super().shown} AND (f.key IN (SELECT unnest(%(among)s::bigint[]))) IS TRUE)"
        return f"""({super().shown} AND f.session_id = '{SESSION}' AND (
            SELECT entity_type = '{TYPE}' AND {_BELOW} FROM echo.record WHERE {HERE} AND fact_id = f.id))"""

    @cached_property
    def replaced(self) -> str:
        return "false"  # an item is not found by what it used to say

    def rows(self, statement: str, /, **parameters: object) -> list[Row]:
        return super().rows(statement, prefix=_range(self.prefix)["prefix"], among=self._among, **parameters)

    @cached_property
    def _among(self) -> str:
        return integers(self.among or ())


def _range(prefix: str) -> dict[str, str]:
    """The nodes among which a namespace and those below it are. A node has only the start of a long name."""
    first = f"{TYPE}:{prefix[:INDEXED_CHARACTERS]}"
    # "/" is the character after ".", and "g" comes after the digest that ends a long name's node.
    end = "/" if 0 < len(prefix) < INDEXED_CHARACTERS else "g"
    return {"first": first, "last": first + end if prefix else f"{TYPE};", "prefix": prefix and prefix + "."}
