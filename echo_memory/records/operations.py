"""The fifteen tools: each one's arguments, the function that answers it, and whether it writes."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from echo_memory.arguments import parse_redacting
from echo_memory.errors import Forbidden
from echo_memory.records import changes, lookups, requests, searching, walks
from echo_memory.records.tenant import Tenant
from echo_memory.scopes import Caller
from echo_memory.store import Store


class Operation(NamedTuple):
    arguments: type[requests.Request]
    run: Callable[[Tenant, Any], Any]
    writes: bool = False


OPERATIONS = {
    "write": Operation(requests.Write, changes.write, writes=True),
    "upsert": Operation(requests.Upsert, changes.upsert, writes=True),
    "read": Operation(requests.Read, lookups.read),
    "list": Operation(requests.List, lookups.list_entities),
    "search": Operation(requests.Search, searching.search_records),
    "flush": Operation(requests.Flush, changes.flush, writes=True),
    "export": Operation(requests.Export, lookups.export),
    "link": Operation(requests.MakeLink, changes.link, writes=True),
    "unlink": Operation(requests.Unlink, changes.unlink, writes=True),
    "get_links": Operation(requests.GetLinks, lookups.get_links),
    "graph": Operation(requests.Graph, walks.walk),
    "meta_upsert": Operation(requests.MetaUpsert, changes.upsert, writes=True),
    "meta_read": Operation(requests.MetaRead, lookups.read),
    "meta_list": Operation(requests.MetaList, lookups.list_entities),
    "pre_flight": Operation(requests.PreFlight, lookups.pre_flight),
}


def perform(store: Store, caller: Caller, name: str, arguments: Mapping[str, Any]) -> Any:
    operation = OPERATIONS[name]
    request, redacted = parse_redacting(operation.arguments, arguments)
    own = caller.record_scope
    if (request.client_id or own).lower() != own.lower():  # it can confirm the tenant, but never choose another
        raise Forbidden(f"client_id: your tenant is {own!r}: give that, or leave client_id out")
    result = operation.run(Tenant(store, caller, caller.space(own)), request)
    reports = redacted and operation.writes and hasattr(result, "redacted")
    return replace(result, redacted=redacted) if reports else result
