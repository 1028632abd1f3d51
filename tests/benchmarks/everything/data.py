"""Seeded lines for `import`, in awkward shapes. Each shape keeps its share of the facts at every size."""

import itertools
import random
from datetime import UTC, datetime, timedelta

SHARES = {"hub": 0.25, "chain": 0.025, "causal": 0.05, "long": 0.0025, "chinese": 0.04, "russian": 0.02}
SHARES |= {"arabic": 0.02, "record": 0.06, "version": 0.01, "run": 0.005, "meta": 0.005}  # the rest are plain

HUB = "Meridian Gateway"
CHAIN = "release train"  # each of its facts replaces the one before
OUTAGE = "incident 0"  # a tenth of the causal facts lead straight to it
RECORD_HUB = "head office"  # every client's first record refers to it
VERSIONED = {"entity_type": "client", "entity_name": RECORD_HUB, "key": "balance"}
AGENT = "night auditor"  # whose runs are stored
KEYS = ("payment_terms", "contact", "delivery", "history")
REFRAIN = "The nightly deploy failed"  # is stated again and again
SAMPLES = 50
FIRST_DAY, SPAN = datetime(2019, 1, 1, tzinfo=UTC), timedelta(days=2_000)

WORDS = """the of a to and in for with on after before from team build cache queue deploy budget review invoice schema
    backup index token customer contract latency release meeting vendor report policy cluster migration dashboard
    warehouse refund shipment outage password network storage license roadmap forecast payroll sensor battery harbour
    garden recipe violin lecture passport vaccine orchard glacier ferry museum ledger turbine quarry pharmacy weekly
    urgent slow broken manual nightly private legacy regional spare frozen annual noisy cheap fragile""".split()  # noqa: SIM905
VERBS = """uses calls owns monitors prefers blocks funds replaces hosts audits ships mirrors trains insures rents
    supplies reviews schedules""".split()  # noqa: SIM905
# For each script: the letters of its made-up words, how many make a word, and what stands between words.
SCRIPTS = {
    "latin": ([a + b for a in "bdfgklmnprstvz" for b in "aeiou"], (2, 4), " "),
    "chinese": ([chr(code) for code in range(0x4E00, 0x4E00 + 2_500)], (1, 3), ""),
    "russian": ([a + b for a in "бвгдзклмнпрст" for b in "аеиоуя"], (1, 4), " "),
    "arabic": ([chr(code) for code in range(0x0628, 0x063B)], (3, 6), " "),
}


class Language:
    """Words whose frequencies follow Zipf's law."""

    def __init__(self, script, known=()):
        chance, (letters, lengths, self.gap) = random.Random(script), SCRIPTS[script]
        self.words = [*known, *("".join(chance.choices(letters, k=chance.randint(*lengths))) for _ in range(20_000))]
        self._weights = list(itertools.accumulate(1 / rank for rank in range(1, len(self.words) + 1)))

    def say(self, chance, count):
        return self.gap.join(chance.choices(self.words, cum_weights=self._weights, k=count))

    def name(self, number):
        first, second = divmod(number, 150)
        return self.gap.join((self.words[1_000 + second], self.words[2_000 + first])).title()


LANGUAGES = {script: Language(script, WORDS if script == "latin" else ()) for script in SCRIPTS}
LATIN = LANGUAGES["latin"]


def fact(source, relation, target, sentence, **more):
    ends = {"source": source, "relation_type": relation, "target": target}
    return ends | {"fact": sentence, "confidence": "extracted"} | more


def episode(session, facts):
    names = dict.fromkeys(name for each in facts for name in (each["source"], each["target"]) if name)
    entities = [{"name": name, "type": "thing"} for name in names]
    return {"scope": "shared", "session_id": session, "entities": entities, "facts": facts}


def client(number):
    return f"company {number}"


class Data:
    """Each shape is a method, which is given how many of its kind came before."""

    def __init__(self, size, seed=0):
        self.size, self.chance = size, random.Random(seed)
        self.counts = {shape: round(share * size) for shape, share in SHARES.items()}
        self.clients = self.counts["record"] // len(KEYS)
        links = 2 * self.clients  # which are facts too
        self.counts["plain"] = size - sum(self.counts.values()) - links
        self.samples = {shape: [] for shape in self.counts}  # filled by `lines`, evenly from first to last

    def lines(self):
        """Most episodes hold one fact. Their dates rise evenly."""
        shapes = [shape for shape, count in self.counts.items() for _ in range(count)]
        self.chance.shuffle(shapes)
        numbers, gathered = {shape: itertools.count() for shape in self.counts}, []
        for place, shape in enumerate(shapes):
            made = getattr(self, shape)(number := next(numbers[shape]))
            if number % max(1, self.counts[shape] // SAMPLES) == 0:
                self.samples[shape].append(made)
            if "key" in made:
                yield made
                continue
            facts = [made]
            if shape in ("plain", "hub") and self.chance.random() < 0.5:
                gathered.append(made)
                if len(gathered) < 12:
                    continue
                facts, gathered = gathered, []
            yield episode(f"session {place}", facts) | {"occurred_at": self.date(place / len(shapes))}
        if gathered:
            yield episode("last session", gathered)

    def refrains(self):
        count = self.size // 100
        for number in range(count):
            said = episode(f"night {number}", [fact("nightly deploy", "failed", None, REFRAIN)])
            yield said | {"occurred_at": self.date(number / count)}

    def notes(self, count):
        """A Markdown file."""
        return "".join(
            f"# {self.entity()}\n" * (number % 20 == 0) + f"- {LATIN.say(self.chance, 10)}\n" for number in range(count)
        )

    def date(self, share):
        return (FIRST_DAY + share * SPAN).isoformat()

    def entity(self, language=LATIN):
        """The lower numbers are the busier."""
        return language.name(int(self.size / 10 * self.chance.random() ** 3))

    def plain(self, _=0, source=None, words=8):
        source, verb, target = source or self.entity(), self.chance.choice(VERBS), self.entity()
        return fact(source, verb, target, f"{source} {verb} {target} {LATIN.say(self.chance, words)}"[:4_000].strip())

    def hub(self, _=0):
        return self.plain(source=HUB)

    def long(self, number=0):
        return self.plain(words=self.chance.randint(200, 600) if number % 2 else 900)

    def chain(self, number):
        return fact(CHAIN, "stands_at", None, f"The {CHAIN} now stands at build {number}", replaces="same_relation")

    def causal(self, number):
        effect = 0 if self.chance.random() < 0.1 else self.chance.randint(0, number // 2)
        source, target = f"incident {number // 2 + 1}", f"incident {effect}"
        hint = self.chance.choices(["led_to", "caused_by", "enabled_by", "contradicts"], [16, 2, 1, 1])[0]
        return fact(source, hint, target, f"{source} {hint.replace('_', ' ')} {target} {LATIN.say(self.chance, 5)}")

    def foreign(self, script):
        language = LANGUAGES[script]
        source, target = self.entity(language), self.entity(language)
        sentence = language.gap.join((source, language.say(self.chance, 7), target))
        return fact(source, language.words[self.chance.randrange(10)], target, sentence)

    def chinese(self, _=0):
        return self.foreign("chinese")

    def russian(self, _=0):
        return self.foreign("russian")

    def arabic(self, _=0):
        return self.foreign("arabic")

    def value(self):
        return {"days": self.chance.randint(1, 90), "note": LATIN.say(self.chance, 6)}

    def record(self, number):
        owner, key = divmod(number, len(KEYS))
        value = self.value()
        if key == 0:
            other = client(self.chance.randrange(owner) if owner else 1)
            value["see"] = f"[office](client:{RECORD_HUB}) [partner](client:{other})"
        return {"entity_type": "client", "entity_name": client(owner), "key": KEYS[key], "value": value}

    def version(self, number):
        return VERSIONED | {"value": self.value(), "version": number + 1}

    def run(self, number):
        run, part = divmod(number, 5)
        address = {"entity_type": "agent_result" if part else "agent_metadata", "entity_name": AGENT}
        return address | {"key": f"finding {part}:{run}", "value": self.value(), "metadata": {"run_id": f"{run}"}}

    def meta(self, number):
        return {"entity_type": "kg_summary", "entity_name": f"topic {number}", "key": "latest", "value": self.value()}
