"""When two names or sentences are the same, when two names are likely to be, and which a query uses."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from itertools import groupby

from echo_memory.text.scripts import UNSPACED, WORD, normalize, without_accents

MAX_MENTIONS = 2000
_MAX_MENTION_UNITS = 12
_MAX_MENTION_LENGTH = 500

# NFKC would turn 10² into 102, so raised and lowered characters are kept from it.
_RAISED = re.compile("([\u00b2\u00b3\u00b9\u2070-\u209c]+)")
_WORDLIKE = r"[^\x00-/:-@\[-`{-~]"  # anything but ASCII punctuation and space
# A hyphen or underscore that touches only one word is part of it: `-1`, `_private`, `git --force`.
_SEPARATOR = re.compile(rf"(?:(?<={_WORDLIKE})|(?<=[+#)]))(?:[-_]++| [-_]++ )(?={_WORDLIKE})")


def sentence_key(text: str) -> str:
    """The same for sentences that differ only in case, spacing or Unicode form."""
    if not text.isascii():
        pieces = _RAISED.split(text)
        # Twice, because folding the case can undo the normal form.
        pieces[::2] = [normalize(normalize(piece).casefold()) for piece in pieces[::2]]
        text = "".join(pieces)
    return " ".join(text.casefold().split())


@lru_cache(maxsize=2048)
def name_key(name: str) -> str:
    """A name's identity: as `sentence_key`, with space, hyphen and underscore between words alike."""
    return _SEPARATOR.sub(" ", sentence_key(name).replace("\u2010", "-"))


_WORDS = re.compile(rf"{WORD}|[{UNSPACED}]+")
_APOSTROPHE = re.compile("['’\u00ad\u200b-\u200f\u2060\ufe0f\ufeff]")  # and what cannot be seen
# Numbers, symbols, and the signs that open or close a word. Ordinary punctuation is not among them.
_EXACT = re.compile(r"\d+|[+#$%*@=<>^~|_\u20a0-\u20cf\u2190-\u2bff\U0001f000-\U0001faff]|^\.|(?<!\w)-|-(?!\w)")
_LEGAL_FORMS = frozenset({"inc", "corp", "corporation", "ltd", "llc", "plc", "gmbh"})
_PRODUCT_ENDING = re.compile(r"(?<=...)(?:ql|db|js)$|(?<=..)lang$")
_PLURAL = re.compile(r"(?:(?<=..)(?:ies|ie|y)|(?<=[cs]h)es?|(?<=.x|ss|us)es?|(?<=..[^s])(?<!..u)s)$")
_VOWEL = re.compile("[aeiouy]")
_NEVER_A_TYPO = re.compile(rf"\d|[{UNSPACED}]|^[ivxlc]+$")


@dataclass(frozen=True, slots=True)
class _Spelling:
    exact: tuple[str, ...]  # what a likely match must repeat exactly
    words: tuple[str, ...]
    stems: tuple[str, ...]  # the words, the same in singular and plural
    letters: str
    core: str  # the letters without an ending such as that of PostgreSQL or MongoDB


@lru_cache(maxsize=2048)
def _spelling(key: str) -> _Spelling:
    plain = _APOSTROPHE.sub("", without_accents(key)).replace("&", " and ")
    words = _WORDS.findall(plain)
    if len(words) > 1 and words[0] == "the":
        del words[0]
    if len(words) > 1 and words[-1] in _LEGAL_FORMS:
        del words[-1]
    letters = "".join(words)
    stems = tuple(_stem(word) for word in words)
    return _Spelling(
        tuple(_EXACT.findall(plain) + _RAISED.findall(key)),
        tuple(words),
        stems,
        letters,
        _PRODUCT_ENDING.sub("", letters),
    )


def _stem(word: str) -> str:
    if not _VOWEL.search(word):  # https is not the plural of http
        return word
    return _PLURAL.sub(lambda ending: "y" if ending[0][0] in "iy" else "", word)


def spelling_keys(key: str) -> list[str]:
    """Up to three short keys for an index. Names with a `likeness` nearly always share one."""
    name = _spelling(key)
    if not name.letters:
        return []
    # The outline survives spacing, plurals, swapped or doubled letters and wrong vowels.
    # Any other slip leaves the start or the end of its word as it was.
    consonants = sorted(letter for letter, _ in groupby(name.core[1:]) if letter not in "aeiouys")
    views = [name.core[0] + "".join(consonants)]
    if any(len(word) >= 5 for word in name.words):
        views.append(" ".join(word[:4] + word[-1] for word in name.words))
        views.append(" ".join(word[0] + word[-4:] for word in name.words))
    return [
        blake2b(repr((kind, view, name.exact)).encode(), digest_size=6).hexdigest() for kind, view in enumerate(views)
    ]


def likeness(key_a: str, key_b: str) -> float:
    """How alike two names are spelled, in (0, 1], if they are likely to mean one thing; otherwise 0."""
    if key_a == key_b:
        return 1.0
    a, b = _spelling(key_a), _spelling(key_b)
    if a.exact != b.exact or not a.letters or not b.letters:
        return 0.0
    if a.letters == b.letters:
        return 0.98
    if "".join(a.stems) == "".join(b.stems):
        return 0.95
    if _has_ending(a, b) or _has_ending(b, a):
        return 0.9
    if len(a.words) != len(b.words):
        return 0.0
    differing = [(x, y) for x, y in zip(a.words, b.words, strict=True) if x != y]
    if len(differing) == 1 and _is_typo(*differing[0]):
        return round(min(0.94, 1 - 1 / max(len(a.letters), len(b.letters))), 2)
    return 0.0


def _has_ending(long: _Spelling, short: _Spelling) -> bool:
    """MongoDB is Mongo and Vue.js is Vue, but the orders db is not the orders."""
    return long.core == short.letters and long.words[-1] != "db"


def _is_typo(a: str, b: str) -> bool:
    """Whether one slip of the finger, rather than a difference in meaning, lies between two words."""
    from rapidfuzz.distance import OSA

    short, long = sorted((a, b), key=len)
    # At the start, a difference is a prefix (typical, atypical) or another name (Gambia, Zambia).
    if len(long) < 5 or a[0] != b[0] or _NEVER_A_TYPO.search(a) or _NEVER_A_TYPO.search(b):
        return False
    if OSA.distance(a, b, score_cutoff=1) > 1:
        return False
    if sorted(a) == sorted(b) or [x for x, _ in groupby(a)] == [x for x, _ in groupby(b)]:
        return True
    # At the end it is a suffix (employer, employee; Russia, Russian); in a short word, another word.
    return a[-1] == b[-1] and len(long) >= (7 if len(short) == len(long) else 6)


_UNIT = re.compile(rf"(?<!_)_*+{WORD}(?:\._*+{WORD})*+[+#_]*+|[{UNSPACED}]|[\u2600-\u27bf\U0001f300-\U0001faff]")
_ATTACHED = re.compile(r"[^\w\s,;，。、]")  # punctuation that may belong to a name: .NET, Inc., £5


def mentions(query: str) -> list[str]:
    """The name keys that a query may be using, shortest first, at most `MAX_MENTIONS`."""
    found: dict[str, None] = {}
    for span in _spans(name_key(query)):
        if len(span) <= _MAX_MENTION_LENGTH:
            found.update(dict.fromkeys((span, span.replace("’", "'"), span.replace("'", "’"))))
        if len(found) >= MAX_MENTIONS:
            break
    return list(found)[:MAX_MENTIONS]


def _spans(text: str) -> Iterator[str]:
    """Each run of words, with and without the punctuation that touches it."""
    units = [unit.span() for unit in _UNIT.finditer(text)]
    starts = [_edges(text, start, -1) for start, _ in units]
    ends = [_edges(text, end, 1) for _, end in units]
    for extra in range(_MAX_MENTION_UNITS):
        for first, last in zip(starts, ends[extra:], strict=False):
            yield from (text[start:end] for start in first for end in last)
    if text:
        yield text


def _edges(text: str, edge: int, step: int) -> list[int]:
    edges = [edge]
    while len(edges) < 3 and 0 <= edge + step <= len(text) and _ATTACHED.match(text, min(edge, edge + step)):
        edge += step
        edges.append(edge)
    return edges
