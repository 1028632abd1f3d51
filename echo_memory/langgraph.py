"""Echo Memory as a LangGraph store. Needs the extra `langgraph`."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import takewhile
from typing import Any

from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
    get_text_at_path,
    validate_op_namespace,
)

from echo_memory.asynchronous import AsyncMemory
from echo_memory.errors import InvalidInput
from echo_memory.memory import Memory
from echo_memory.records.items import Change
from echo_memory.records.values import MAX_DEPTH

Test = Callable[[Any], bool]

_EQUALITIES = {"$eq": operator.eq, "$ne": operator.ne}
_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


class EchoMemoryStore(BaseStore):
    """Keeps a graph's items in one scope of a memory, for sync and async graphs alike.

    `fields` are the paths that queries search, where a put names none. The default is the whole value.
    """

    supports_ttl = True

    def __init__(
        self,
        memory: Memory | AsyncMemory,
        scope: str = "shared",
        *,
        fields: Sequence[str] | None = None,
        ttl: TTLConfig | None = None,
    ) -> None:
        self._memory = memory if isinstance(memory, AsyncMemory) else AsyncMemory.of(memory)
        self._items = self._memory.sync.items(scope)
        self._fields = fields
        self.ttl_config = ttl

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's own stores, a batch's reads do not see its puts. Those are one transaction."""
        ops = list(ops)
        for op in ops:
            validate_op_namespace(op)
        results = [self._read(op) for op in ops]
        self._items.apply(self._change(op) for op in ops if isinstance(op, PutOp))
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await self._memory.run(lambda _: self.batch(ops))

    def _read(self, op: Op) -> Result:
        match op:
            case GetOp():
                item = self._items.get(op.namespace, op.key, renew=op.refresh_ttl)
                return Item(**{name: getattr(item, name) for name in Item.__slots__}) if item else None
            case SearchOp():
                test = _fields_test(op.filter) if op.filter else None
                found = self._items.search(
                    op.namespace_prefix, op.query, test, op.limit, op.offset, renew=op.refresh_ttl
                )
                return [SearchItem(i.namespace, i.key, i.value, i.created_at, i.updated_at, i.score) for i in found]
            case ListNamespacesOp():
                return self._namespaces(op)
            case PutOp():
                return None
        raise InvalidInput(f"{type(op).__name__} is not an operation of a store")

    def _namespaces(self, op: ListNamespacesOp) -> list[tuple[str, ...]]:
        if min(op.limit, op.offset) < 0 or (op.max_depth is not None and op.max_depth < 1):
            raise InvalidInput("limit and offset cannot be negative, and max_depth is at least 1")
        conditions = op.match_conditions or ()
        prefix = next((each.path for each in conditions if each.match_type == "prefix"), ())
        below = self._items.namespaces(tuple(takewhile(lambda label: label != "*", prefix)))
        matching = (each[: op.max_depth] for each in below if all(_fits(each, wanted) for wanted in conditions))
        return list(dict.fromkeys(matching))[op.offset : op.offset + op.limit]

    def _change(self, op: PutOp) -> Change:
        paths = self._fields if op.index is None else op.index
        searched = None if paths is False else partial(_searched, paths)
        return Change(op.namespace, op.key, op.value, searched, None if op.ttl is None else op.ttl * 60)


def _searched(paths: Sequence[str] | None, value: dict[str, Any]) -> object:
    if paths is None or "$" in paths:
        return value
    return [text for path in paths for text in get_text_at_path(value, path)]


def _fits(namespace: tuple[str, ...], condition: MatchCondition) -> bool:
    path = condition.path
    part = namespace[: len(path)] if condition.match_type == "prefix" else namespace[len(namespace) - len(path) :]
    return len(namespace) >= len(path) and all(wanted in ("*", label) for wanted, label in zip(path, part, strict=True))


def _fields_test(wanted: Mapping[str, Any], depth: int = 0) -> Test:
    if not isinstance(wanted, Mapping):
        raise InvalidInput("filter: should be a mapping of fields to values")
    tests = {name: _test(each, depth + 1) for name, each in wanted.items()}
    return lambda value: isinstance(value, dict) and all(test(value.get(name)) for name, test in tests.items())


def _test(wanted: Any, depth: int) -> Test:
    if depth > MAX_DEPTH:
        raise InvalidInput(f"filter: is nested deeper than the {MAX_DEPTH} levels that a value can have")
    if isinstance(wanted, Mapping) and any(str(name).startswith("$") for name in wanted):
        tests = [_comparison(name, operand) for name, operand in wanted.items()]
        return lambda value: all(test(value) for test in tests)
    if isinstance(wanted, Mapping):
        return _fields_test(wanted, depth)
    if isinstance(wanted, list | tuple):
        tests = [_test(each, depth + 1) for each in wanted]
        return lambda value: (
            isinstance(value, list) and len(value) == len(tests) and all(map(operator.call, tests, value))
        )
    return _comparison("$eq", wanted)


def _comparison(name: str, operand: Any) -> Test:
    if name in _EQUALITIES:
        return partial(_EQUALITIES[name], operand)
    if name not in _ORDERINGS:
        raise InvalidInput(f"filter: {name!r} is not an operator: use {', '.join(_EQUALITIES | _ORDERINGS)}")

    def test(value: Any) -> bool:
        """As numbers, as in LangGraph's own stores, or else as two strings, such as dates."""
        try:
            return bool(_ORDERINGS[name](float(value), float(operand)))
        except (TypeError, ValueError, OverflowError):
            return isinstance(value, str) and isinstance(operand, str) and _ORDERINGS[name](value, operand)

    return test
