"""Fits the ranker's weights, cross-validates them, and measures what each signal adds.

    uv run --with scipy python -m tests.benchmarks.fit_ranker --data FOLDER --home SCRATCH [--ablate] [--write]

The stores are written to the home once, and kept for later runs. Five folds: a conversation each, and a fifth of the
other sets' questions.
"""

import argparse
import json
import random
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from echo_memory import Memory
from echo_memory.projections.graph import views
from echo_memory.recall.freshness import Meaning
from echo_memory.recall.query import each_space
from echo_memory.recall.ranking import choice, paths, signals, weights
from echo_memory.recall.ranking.finder import Finder
from echo_memory.storage.embedded import EmbeddedServer
from echo_memory.text.stems import STOP_WORDS
from echo_memory.writing.imports import Line
from tests.benchmarks.common import Question, Store, read_stores

# How much each set counts. "varied" is notes with a relation and a target for each fact, as an agent would write them.
SHARES = {"dialogue": 1, "notes": 0.7, "varied": 0.4, "corrections": 0.4, "multihop": 0.5, "tiny": 0.1}
SHARES |= {"project": 0.4, "project without a model": 0.1}
PRECISE = {"tiny", "project", "project without a model"}  # here an answer should come first, not only in the first ten
# Whose questions are asked of each set's stores, which cannot answer them.
STRANGERS = {
    "dialogue": ["multihop", "tiny"],
    "notes": ["multihop", "corrections", "tiny"],
    "corrections": ["notes", "tiny"],
    "multihop": ["notes"],
    "tiny": ["unrelated", "multihop"],
    "project": ["unanswerable", "multihop"],
}
GROUPS = {
    "late interaction": ["best_of_each", "window", "answers", "complement"],
    "dates": ["date", "in_period", "tells_when"],
    "context": ["window", "answers", "after_question", "opens_episode"],
    "graph": ["complement", "path_gain", "best_path", "path_episode", "pagerank"],
}
FOLDS = range(5)
NEGATIVE = {"commonplace"}  # every other weight is held at zero or above
RIDGE = 1.5e-2
CAUTION = 7  # silence on a real question costs this many needless replies


@dataclass
class Case:
    kind: str
    fold: int
    pool: object
    evidence: dict
    signals: dict | None = None
    gold: np.ndarray | None = None  # [needed items, candidates]

    def matrix(self, names):
        return np.column_stack([self.signals[name] for name in names])

    def recall(self, names, fitted, first=10):
        ties = choice.ties_to_question(self.pool, self.signals)
        chosen = choice.order(self.pool, self.signals, self.matrix(names) @ fitted, 10, ties)[:first]
        return self.gold[:, chosen].any(1).mean()


def varied(store):
    def vary(episode):
        facts = [
            fact | {"relation_type": " ".join(words[1:3]), "target": " ".join(words[-2:])}
            for fact in episode["facts"]
            if (words := fact["fact"].rstrip(".").split())
        ]
        targets = [{"name": fact["target"], "type": "thing"} for fact in facts]
        return episode | {"facts": facts, "entities": episode["entities"] + targets}

    return Store(list(map(vary, store.episodes)), store.questions)


def read_notes(name):
    """A file's groups of facts, each a row of fields, and its queries that no fact answers."""
    text = re.sub(r"(?m)^#.*\n", "", Path(__file__).with_name(name).read_text())
    groups = [
        [[field.strip() for field in line.split("|")] for line in part.splitlines()] for part in text.split("\n\n")
    ]
    unanswered = [row[0] for group in groups for row in group if len(row) == 1]
    return [rows for group in groups if (rows := [row for row in group if len(row) > 1])], unanswered


def store_of(groups):
    episodes, gold = [], defaultdict(list)
    for rows in groups:
        names = [{"name": name, "type": "thing"} for row in rows for name in (row[0], row[2]) if name]
        facts = [dict(zip(("source", "relation_type", "target", "fact"), row, strict=False)) for row in rows]
        facts = [fact | {"confidence": "extracted"} for fact in facts]
        episodes.append({"session_id": "s", "entities": names, "facts": facts})
        for query, sentence in ((query, row[3]) for row in rows for query in row[4:]):
            gold[query].append([sentence])
    return Store(episodes, [Question(query, items, []) for query, items in gold.items()])


def tiny_stores(notes):
    """Stores of one to twenty facts."""
    chance = random.Random(0)
    for size in (1, 1, 1, 2, 2, 3, 3, 5, 5, 8, 12, 20, 20):
        picked, step = chance.sample(notes, size), chance.choice((1, 3))
        yield store_of(picked[start : start + step] for start in range(0, size, step))


def examine(memory, kind, fold, query, gold=None):
    meaning = Meaning(memory._store, query)
    if kind.endswith("without a model"):
        meaning.of = lambda _: None

    def case(live, _):
        view = views.View(live.graph)
        finder = Finder(live, view, meaning)
        if (pool := finder.gather(10)) is None:
            return None
        found = Case(kind, fold, pool, signals.evidence(pool))
        if gold:
            found.signals = signals.signals(pool, paths.walk(finder, pool))
            shown = views.with_authors(view, pool.shown.tolist()).facts
            sentences = [shown[fact.shown][0].sentence.casefold() for fact in pool.facts]
            found.gold = np.array([np.isin(sentences, [each.casefold() for each in item]) for item in gold])
        return found

    return each_space(memory._store, memory.caller, "shared", meaning, case)[0]


def without_names(store, query):
    """A question as its subject would ask it, and as two keywords, so that answers do not come to need a name."""
    names = "|".join(entity["name"] for entity in store.episodes[0]["entities"])
    asked = re.sub(rf"\b(?:{names})\b('s)?", lambda found: "my" if found[1] else "I", query)
    return asked, " ".join([word for word in asked.rstrip("?").split() if word.casefold() not in STOP_WORDS][-2:])


def collect(memory, data):
    """Cases to rank, further cases to answer, and cases to be silent on."""
    sets = {name: read_stores(data / name) for name in ("dialogue", "notes", "corrections", "multihop")}
    sets["varied"] = list(map(varied, sets["notes"]))
    (notes,), unrelated = read_notes("coding_notes.txt")
    project, unanswerable = read_notes("project_notes.txt")
    sets["tiny"] = list(tiny_stores(notes))
    sets["project"] = sets["project without a model"] = [store_of(project)]
    asked = {name: [q.query for store in stores for q in store.questions][:90] for name, stores in sets.items()}
    asked |= {"unrelated": unrelated, "unanswerable": unanswerable}
    ranked, answerable, strange = [], [], []
    for kind, stores in sets.items():
        for number, store in enumerate(stores):
            own = memory.acting_as(user_id=f"{kind}-{number}")
            own.import_lines(Line(*each) for each in enumerate(store.episodes))
            for index, question in enumerate(store.questions):
                fold = (number if len(stores) == len(FOLDS) else index // 3) % len(FOLDS)
                ranked.append(examine(own, kind, fold, question.query, question.gold))
                if kind in ("dialogue", "notes") and index % 2:
                    queries = filter(None, without_names(store, question.query))
                    answerable += [examine(own, f"{kind} without names", fold, query) for query in queries]
            for other in STRANGERS.get(kind, ()):
                label = f"{other} of {kind}"
                strange += [examine(own, label, n % len(FOLDS), query) for n, query in enumerate(asked[other])]
    return [list(filter(None, cases)) for cases in (ranked, answerable, strange)]


def fit(cases, names):
    """Each needed item should win a softmax against the facts that are not needed, or a fifth of their weight."""
    counts = Counter(case.kind for case in cases)
    x = np.vstack([(matrix := case.matrix(names)) - matrix.mean(0) for case in cases])
    sizes = [len(case.pool.facts) for case in cases]
    case_of_row = np.repeat(np.arange(len(cases)), sizes)
    wrong = np.concatenate(
        [(~case.gold.any(0) & case.pool.current) / (1 if case.kind in PRECISE else 5) for case in cases]
    )
    items = [
        (
            number,
            np.flatnonzero(item & case.pool.current) + start,
            SHARES[case.kind] / counts[case.kind] / len(case.gold),
        )
        for number, (case, start) in enumerate(zip(cases, np.cumsum([0, *sizes]), strict=False))
        for item in case.gold
        if (item & case.pool.current).any()
    ]
    case_of_item, rows_of_item, shares = zip(*items, strict=True)
    case_of_item, shares, rows = np.array(case_of_item), np.array(shares), np.concatenate(rows_of_item)
    item_of_row = np.repeat(np.arange(len(items)), list(map(len, rows_of_item)))
    scale = (x.std(0) + 1e-6) * [-1 if name in NEGATIVE else 1 for name in names]
    x /= scale

    def loss(w):
        odds = np.exp(np.clip(x @ w, -60, 60))
        rivals, own = np.bincount(case_of_row, odds * wrong)[case_of_item], np.bincount(item_of_row, odds[rows])
        slope = odds * wrong * np.bincount(case_of_item, shares / (rivals + own), len(cases))[case_of_row]
        np.subtract.at(slope, rows, (shares * rivals / (rivals + own) / own)[item_of_row] * odds[rows])
        return shares @ np.log1p(rivals / own) + RIDGE * w @ w, slope @ x + 2 * RIDGE * w

    bounds = [(0, None)] * len(names)
    return minimize(loss, np.zeros(len(names)), jac=True, bounds=bounds, options={"ftol": 1e-6}).x / scale


def fit_relevance(real, strange):
    """Logistic regression, in which each kind of case counts alike, and those of coding agents four times."""
    names, cases = list(weights.RELEVANCE), real + strange
    x = np.array([[case.evidence[name] for name in names] for case in cases])
    y = np.array([1] * len(real) + [-1] * len(strange))
    counts, agents = (
        Counter(case.kind for case in cases),
        ("tiny", "project", "unrelated of tiny", "unanswerable of project"),
    )
    share = np.array([(4 if case.kind in agents else 1) / counts[case.kind] for case in cases])
    share = np.where(y > 0, CAUTION * share / share[y > 0].sum(), share / share[y < 0].sum())
    bounds = [
        (None, None) if name in ("bias", "unknown_name", "query_length", "candidates") else (0, None) for name in names
    ]
    fitted = minimize(
        lambda w: share @ np.logaddexp(0, -y * (x @ w)) + 2e-4 * w[1:] @ w[1:], np.zeros(len(names)), bounds=bounds
    )
    return dict(zip(names, fitted.x, strict=True))


def show(label, cases, measure):
    by_kind = defaultdict(list)
    for case in cases:
        by_kind[case.kind].append(measure(case))
    print(f"{label}:", ", ".join(f"{kind} {np.mean(values):.3f}" for kind, values in by_kind.items()), flush=True)


def cross_validate(label, cases, names):
    fitted = [fit([case for case in cases if case.fold != fold], names) for fold in FOLDS]
    show(label, cases, lambda case: case.recall(names, fitted[case.fold]))


def write_weights(*fitted):
    path = Path(weights.__file__)
    tables = (json.dumps({name: round(value, 2) for name, value in each.items()}, indent=4) for each in fitted)
    path.write_text(re.sub(r"\{[^}]*\}", lambda _: next(tables).replace("\n}", ",\n}"), path.read_text()))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder of the evaluation sets")
    parser.add_argument("--home", type=Path, required=True, help="a scratch home")
    parser.add_argument("--ablate", action="store_true", help="also fit without each signal, and without each set")
    parser.add_argument("--write", action="store_true", help="write the weights into the package")
    args = parser.parse_args()
    with Memory(home=args.home, database_url="", project="", background=False) as memory:
        cases, answerable, strange = collect(memory, args.data)
    EmbeddedServer(args.home).stop()

    names = list(weights.WEIGHTS)
    real = [case for case in cases if case.kind != "project without a model"] + answerable
    show("among the candidates", cases, lambda case: case.gold.any(1).mean())
    show("recall@10 as shipped", cases, lambda case: case.recall(names, list(weights.WEIGHTS.values())))
    cross_validate("recall@10, cross-validated", cases, names)
    fitted = fit(cases, names)
    show("recall@1", cases, lambda case: case.recall(names, fitted, 1))
    gates = [fit_relevance(*([c for c in each if c.fold != fold] for each in (real, strange))) for fold in FOLDS]
    show("answered", real + strange, lambda c: sum(w * c.evidence[name] for name, w in gates[c.fold].items()) >= 0)
    if args.ablate:
        for label, left_out in ({name: [name] for name in names} | GROUPS).items():
            cross_validate(f"without {label}", cases, [name for name in names if name not in left_out])
        for left_out in (["dialogue"], ["notes", "varied"], ["corrections"], ["multihop"]):
            others = fit([case for case in cases if case.kind not in left_out], names)
            show(f"fitted without {left_out[0]}", cases, lambda case, others=others: case.recall(names, others))
    if args.write:
        write_weights(dict(zip(names, fitted, strict=True)), fit_relevance(real, strange))


if __name__ == "__main__":
    main()
