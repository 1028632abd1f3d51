"""Reads Markdown memory files as notes: each paragraph, list item, table row and code block, under its headings."""

import os
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, zip_longest
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode
from mdit_py_plugins.front_matter import front_matter_plugin

from echo_memory.errors import InvalidInput
from echo_memory.importers.documents import read_document, shown
from echo_memory.importers.pieces import pieces
from echo_memory.writing.imports import Problem
from echo_memory.writing.notes import DeletedFile, Note, NoteFile

SUFFIXES = (".md", ".mdc", ".markdown")
CONTEXT_CHARACTERS = 400
LABEL_CHARACTERS = 150
MAX_NESTING = 100

_HIDDEN_BUT_READ = (".claude", ".cursor", ".github")
_SKIPPED = ("node_modules", "site-packages")
# Front matter is often not valid YAML, and only these two of its lines are wanted.
_FIELD = re.compile(r"^(name|description):[ \t]*(?:[>|][-+]?)?(.*(?:\n+[ \t].*)*)", re.MULTILINE)
_BLANK_LINES = re.compile(r"(?:[ \t]*\n)*")
# Dashes that no field follows are a rule, and do not open front matter.
_OPENING_RULE = re.compile(r"""\A-{3,}+(?![ \t]*\n(?:[ \t]*+(?:#.*)?\n)*+[ \t]*["']?[\w.-]+["']?[ \t]*:)""")
_COMMENT = re.compile(r"<!--.*?(?:-->|(\Z))", re.DOTALL)
_COMMENT_START = re.compile(r"^([ \t]*)<!--", re.MULTILINE)
_BAR = re.compile(r"(?<!\\)\|")
_PARSER = (
    MarkdownIt("commonmark", {"maxNesting": MAX_NESTING}).enable("table").disable("inline").use(front_matter_plugin)
)


def is_markdown(path: Path) -> bool:
    return path.name.lower().removesuffix(".txt").endswith(SUFFIXES) or path.name == ".cursorrules"


def read_file(path: Path) -> NoteFile | Problem:
    try:
        document = read_document(path)
        return NoteFile(document, notes_in(document.text, path.name.lstrip(".").partition(".")[0] or "notes"))
    except (InvalidInput, OSError) as error:
        return Problem(1, str(error), shown(path))


def read_folder(folder: Path, known: Callable[[str], Sequence[str]]) -> Iterator[NoteFile | DeletedFile | Problem]:
    """`known` gives the files that were imported before, by the start of their paths."""
    folder, found = folder.resolve(), False
    unreadable: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=unreadable.append):
        folders[:] = sorted(n for n in folders if n in _HIDDEN_BUT_READ or not (n.startswith(".") or n in _SKIPPED))
        for path in filter(is_markdown, (Path(parent, name) for name in sorted(names))):
            found = True
            yield read_file(path)
    yield from (Problem(1, f"the folder cannot be read ({e.strerror})", shown(e.filename)) for e in unreadable)
    # These come last, so that the notes of a file that was renamed are never retired.
    deleted = [DeletedFile(path) for path in known(str(folder).rstrip(os.sep) + os.sep) if _is_gone(Path(path))]
    yield from deleted
    if not (found or deleted or unreadable):
        raise InvalidInput(f"there is no Markdown file in {folder}: name a file, to import another kind")


def _is_gone(path: Path) -> bool:
    try:
        path.stat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def notes_in(text: str, name: str) -> list[Note]:
    """`name` is the topic of whatever stands under no heading."""
    body = _BLANK_LINES.sub("", text.replace("\xa0", " "), count=1)  # front matter counts only at the very start
    skipped = text.count("\n") - body.count("\n")
    environment: dict[str, Any] = {}
    tokens = _tokens(_OPENING_RULE.sub("***", body), environment)
    if any(token.level >= MAX_NESTING - 1 for token in tokens):  # the parser leaves out what lies deeper
        raise InvalidInput("its lists or quotations are nested too deeply: flatten them")
    blocks = list(filter(_says_something, SyntaxTreeNode(tokens).children))
    notes: list[Note] = []
    headings: dict[str, str] = {}  # by tag

    def add(line: int, lead: Sequence[str], body: str) -> None:
        trail = list(headings.values())
        context = ": ".join(filter(None, (" > ".join(trail[-2:]), *lead)))[-CONTEXT_CHARACTERS:]
        topic = (trail[-1] if trail else name)[:CONTEXT_CHARACTERS]
        notes.extend(Note(line + skipped, topic, f"{context}: {part}" if context else part) for part in pieces(body))

    for is_heading, run in _runs(blocks):
        if not is_heading:
            fields = _fields(run[0].content) if run[0].type == "front_matter" else {}
            name = fields.get("name") or name
            for found in [(1, (), fields.get("description", "")), *_items(run, ())]:
                add(*found)
            continue
        for heading, following in zip_longest(run, run[1:]):
            headings = {tag: title for tag, title in headings.items() if tag < heading.tag}
            last = heading is blocks[-1]
            if last or (following and following.tag <= heading.tag):  # with nothing under it, it is itself a note
                add(_line(heading), (), _text(heading))
            elif title := _label(_text(heading)):
                if len(title) > LABEL_CHARACTERS:  # a paragraph with a rule right under it is a heading
                    add(_line(heading), (), title)
                headings[heading.tag] = _short(title)
    headings = {}
    links = [link | {"label": label} for label, link in environment.get("references", {}).items()]
    for link in links + environment.get("duplicate_refs", []):
        add(link["map"][0] + 1, (), f"[{link['label'].lower()}]: {link['href']} {link['title']}")
    return notes


def _tokens(text: str, environment: dict[str, Any]) -> list[Token]:
    """As the parser gives them, but with the text that it would hide or drop."""
    tokens, lines = _PARSER.parse(text, environment), text.split("\n")
    last = tokens[-1] if tokens else None
    if last and last.map and last.type == "html_block" and "-->" not in last.content and "<!--" in last.content:
        # A comment that is never closed would take in the rest of the file.
        lines[last.map[0] :] = [_COMMENT_START.sub(r"\1", line) for line in lines[last.map[0] :]]
        tokens = _PARSER.parse("\n".join(lines), environment)
    for token in tokens:
        if token.type == "tr_open" and token.map:
            token.meta["typed"] = lines[token.map[0]].lstrip(" \t>").strip().removeprefix("|").removesuffix("|")
    return tokens


def _fields(front_matter: str) -> dict[str, str]:
    return {name: " ".join(value.split()).strip("\"'") for name, value in _FIELD.findall(front_matter)}


def _says_something(block: SyntaxTreeNode) -> bool:
    """A heading or a label with only a rule, a comment or an empty list under it must be a note by itself."""
    if block.type == "html_block":
        return bool(_uncommented(block).strip())
    if block.token:
        return bool(_code(block).strip())
    return any(map(_says_something, block.children))


def _code(block: SyntaxTreeNode) -> str:
    """With what follows the opening fence, unless that is one word, which names the language."""
    return f"{block.info.strip()}\n{block.content}" if len(block.info.split()) > 1 else block.content


def _uncommented(block: SyntaxTreeNode) -> str:
    return _COMMENT.sub(lambda comment: "" if comment[1] is None else comment[0], block.content)


def _row(header: SyntaxTreeNode, row: SyntaxTreeNode) -> str:
    """A bar within a cell, as in `a | b`, makes more cells than there are columns. Such a row stays as it was typed."""
    if row is header or len(_BAR.findall(row.meta["typed"])) >= len(header.children):
        return " ".join(row.meta["typed"].split())
    cells = zip(map(_text, header.children), map(_text, row.children), strict=False)
    return "; ".join(f"{name}: {cell}" if name else cell for name, cell in cells if cell)


def _runs(blocks: Sequence[SyntaxTreeNode]) -> Iterator[tuple[bool, list[SyntaxTreeNode]]]:
    for is_heading, run in groupby(blocks, key=lambda block: block.type == "heading"):
        yield is_heading, list(run)


def _items(blocks: Sequence[SyntaxTreeNode], outer: tuple[str, ...]) -> Iterator[tuple[int, tuple[str, ...], str]]:
    """Each item's line, the words that lead up to it, and its text. "Never do these:" stays with each of them."""
    lead = outer
    for block, following in zip_longest(blocks, blocks[1:]):
        own, lead = lead, outer
        if block.type in ("paragraph", "heading"):
            text = _text(block)
            leads = bool(following and following.type.endswith(("_list", "fence", "code_block", "table")))
            nested = bool(block.parent and block.parent.type == "list_item")
            is_label = text.rstrip("*_").endswith(":") or re.fullmatch(r"\*\*[^*]+\*\*", text)
            if leads and (is_label or nested):
                lead = (*outer, _short(_label(text)))
                if is_label and len(text) <= LABEL_CHARACTERS:
                    continue
            yield _line(block), own, text
        elif block.type in ("fence", "code_block"):
            yield _line(block), own, _code(block)
        elif block.type == "html_block":
            yield _line(block), own, _uncommented(block)
        elif block.type == "table":
            header, *rows = [row for part in block.children for row in part.children]
            yield from ((_line(row), own, _row(header, row)) for row in rows or [header])
        elif block.type != "front_matter":
            yield from _items(list(filter(_says_something, block.children)), own)


def _text(block: SyntaxTreeNode) -> str:
    """As it was typed, on one line, so that wrapping a paragraph anew does not make it another note."""
    return " ".join(" ".join(child.content for child in block.children).split())


def _label(text: str) -> str:
    return text.replace("**", "").strip().rstrip(":")


def _short(label: str) -> str:
    """Cut between words, as half of a secret would not be recognised."""
    return textwrap.shorten(label, LABEL_CHARACTERS, placeholder="…")


def _line(block: SyntaxTreeNode) -> int:
    return block.map[0] + 1 if block.map else 1
