"""The graph at a position as lines of JSON, Markdown or GraphML. In each, stored text stays text.

No line holds a control character, so the lines are as safe on a terminal as in a file.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from echo_memory.audit import snapshot
from echo_memory.audit.logs import Log
from echo_memory.audit.snapshot import Edge, Node
from echo_memory.audit.wording import when
from echo_memory.replies import to_json
from echo_memory.text.dates import format_time
from echo_memory.writing.requests import MAX_ALIASES

_CONTROLS = "\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff"
_IN_JSON = re.compile(f"[{_CONTROLS}]")
_IN_XML = re.compile(f"[{_CONTROLS}&<>]")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")  # not even as a reference
# Markup anywhere in a line; what would begin a list; and what makes a bare address into a link.
_IN_MARKDOWN = re.compile(r"[\\`*_\[\]<>&~|#$@]|^[-+=]|(?<=\d)[.)](?= |$)|:(?=//)|(?<=www)\.", re.IGNORECASE)

_NODE_KEYS = ("name", "type", "aliases", "merged_into", "scope")
_FACT_KEYS = ("fact", "source", "relation_type", "target", "confidence", "causal_hint")  # as a write takes them
_EDGE_KEYS = ("fact", "relation_type", "confidence", "causal_hint", "date", "agent_id", "session_id", "project")


def json_lines(logs: Sequence[Log]) -> Iterator[str]:
    """`write_episode` arguments, as `import` reads them: the entities first, and then the facts by episode."""
    for log in logs:
        for node in snapshot.nodes(log):
            for declaration in _declarations(node):
                yield _json({"scope": log.scope, "session_id": "export", **declaration, "facts": []})
        # One call's facts stay together, unless a restatement has since given one of them another date.
        for _, episode in groupby(snapshot.edges(log), lambda edge: (edge.fact.episode, edge.held.date)):
            yield _json({"scope": log.scope, **_arguments(list(episode))})


def markdown(logs: Sequence[Log]) -> Iterator[str]:
    for log in logs:
        yield from (f"# The {log.scope} memory at position {log.head}", "", "## Facts", "")
        for (_, origin), edges in groupby(snapshot.edges(log), lambda edge: (edge.fact.episode, edge.held.provenance)):
            yield from (f"### Session {_markdown(origin.session_id)}, by {_markdown(origin.agent_id)}", "")
            for held, date in ((edge.held, when(edge.fact.valid_from)) for edge in edges):
                ends = " → ".join(_markdown(each) for each in (held.source, held.relation_type, held.target) if each)
                yield f"- {_markdown(held.fact)} ({ends}; {date}; `{held.fact_id}`)"
            yield ""
        yield from ("## Entities", "")
        for node in snapshot.nodes(log):
            aliases = "".join(f"; also {_markdown(alias)}" for alias in node.aliases)
            merged = f"; merged into {_markdown(node.root.name)}" if node.root else ""
            yield f"- {_markdown(node.name)} ({_markdown(node.type)}{aliases}{merged}; `{node.id}`)"
        yield ""


def graphml(logs: Sequence[Log]) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    yield '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">'
    for owner, keys in (("node", _NODE_KEYS), ("edge", _EDGE_KEYS)):
        yield from (f'<key id="{key}" for="{owner}" attr.name="{key}" attr.type="string"/>' for key in keys)
    yield '<graph edgedefault="directed">'
    for log in logs:
        for node in snapshot.nodes(log):
            values = node.name, node.type, node.aliases and to_json(node.aliases), node.root and node.root.id, log.scope
            yield f'<node id="{node.id}">{_data(_NODE_KEYS, values)}</node>'
        for edge in snapshot.edges(log):
            held, fact, origin = edge.held, edge.fact, edge.held.provenance
            claim = held.fact, held.relation_type, held.confidence, held.causal_hint, format_time(held.date)
            data = _data(_EDGE_KEYS, (*claim, origin.agent_id, origin.session_id, origin.project))
            yield f'<edge id="{fact.id}" source="{fact.source}" target="{fact.target}">{data}</edge>'
    yield from ("</graph>", "</graphml>")


FORMATS: dict[str, Callable[..., Iterator[str]]] = {"jsonl": json_lines, "markdown": markdown, "graphml": graphml}


def _declarations(node: Node) -> Iterator[dict[str, object]]:
    """Ids mean nothing in another memory, so the names of a merged entity become aliases of the one it is part of."""
    main, aliases = (node.root, [node.name, *node.aliases]) if node.root else (node, node.aliases)
    apart = {"entity_resolutions": {main.name: {"resolved_to": "new"}}} if main.namesake else {}
    for start in range(0, len(aliases) or 1, MAX_ALIASES):
        more = {"aliases": aliases[start : start + MAX_ALIASES]} if aliases else {}
        yield {"entities": [{"name": main.name, "type": main.type, **more}], **apart}


def _arguments(episode: list[Edge]) -> dict[str, object]:
    types: dict[str, str] = {}
    for edge in episode:
        types |= {edge.fact.source_name: edge.source_type, edge.fact.target_name: edge.target_type}
    return {
        "session_id": episode[0].held.provenance.session_id,
        "occurred_at": episode[0].held.date,
        "facts": [{key: value for key in _FACT_KEYS if (value := getattr(edge.held, key))} for edge in episode],
        "entities": [{"name": name, "type": kind} for name, kind in types.items()],
    }


def _spelled_out(found: re.Match[str]) -> str:
    return f"\\u{ord(found[0]):04x}"


def _json(value: object) -> str:
    return _IN_JSON.sub(_spelled_out, to_json(value))


def _markdown(text: str) -> str:
    return _IN_JSON.sub(_spelled_out, _IN_MARKDOWN.sub(r"\\\g<0>", " ".join(text.split())))


def _data(keys: Sequence[str], values: Sequence[object]) -> str:
    return "".join(f'<data key="{key}">{_xml(str(v))}</data>' for key, v in zip(keys, values, strict=True) if v)


def _xml(text: str) -> str:
    return _IN_XML.sub(lambda found: f"&#{ord(found[0])};", _NOT_IN_XML.sub(_spelled_out, text))
