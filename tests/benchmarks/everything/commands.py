"""Rows for the commands and web requests that no tool matches."""

import json
import time
from collections import deque
from contextlib import suppress
from functools import partial

from echo_memory import Memory
from echo_memory.errors import InvalidInput
from echo_memory.importers.sources import open_source
from tests.access.web import serving_processes
from tests.benchmarks.everything.data import CHAIN, HUB, VERSIONED
from tests.benchmarks.everything.homes import run
from tests.benchmarks.everything.row import Row
from tests.benchmarks.everything.stage import NEXT_YEAR, started
from tests.support import Product

NO_MODEL = {"HF_HUB_CACHE": "{folder}/no-models", "HF_HUB_OFFLINE": "1"}
ERASE = "erase {id} --reason asked --yes"
drain = partial(deque, maxlen=0)


def whole(name, case="", given=lambda _: {}, cli=None, **more):
    return Row(name, case, given, cli or name, whole=True, once=True, **more)


def log(case, cli, web=None, **filters):
    return Row("log", case, cli=cli, web=web, python=lambda m: drain(m.auditor.log(last=100, **filters)))


def why(case, id):
    return Row("why", case, lambda s: {"id": id(s)}, "why {id}", python=lambda m, id: m.auditor.why(id))


def picture(case, given, query=""):
    web = f"graph?scope=shared{query}"
    return Row("ui", case, given, web=web, python=lambda m, **given: m.explorer.graph("shared", **given))


def hook(event, case, stdin):
    return Row("hook", f"{event}{case}", lambda s: {"stdin": json.dumps(stdin(s))}, f"hook {event}")


def importing(case, path):
    return Row("import", case, lambda s: {"path": path(s)}, "import {path}", python=import_file, once=True)


def erase(case, id):
    def python(memory, id):
        memory.operator.erase(id, reason="asked")

    return Row("erase", case, lambda s: {"id": id(s)}, ERASE, python=python, once=True)


def rebuild(name, **more):
    return whole("rebuild", name, cli=f"rebuild {name}", python=lambda m: m.operator.rebuild(name), **more)


def import_file(memory, path):
    with open_source(path) as source:
        memory.import_lines(source.items)


def imported_before(stage):
    import_file(stage.memory, path := stage.episodes_file(100))
    return path


def difference(memory, start):
    found = memory.auditor.diff(start)
    drain(found.added), drain(found.removed), drain(found.erased)


def first_answer(stage):
    with Product().client() as client:
        client.call("query_memory", scope="shared", query=HUB)


def ready_over_http(stage):
    with serving_processes(stage.folder / "start.log"):
        pass


def start_and_stop(*arguments):
    def work(_):
        with started(*arguments):
            pass

    return {"CLI": work}


def verify_in_the_view(stage):
    stage.web.post("verification").raise_for_status()
    while (state := stage.web.get("verification").json()).get("running"):
        time.sleep(0.05)
    if not state["result"]["ok"]:
        raise RuntimeError(state)


def mergeable(stage):
    stage.write(stage.new.plain(source=(name := f"double {stage.serial()}")))
    return {"entity": name, "into": HUB}


def merged(stage):
    stage.memory.merge_entities("shared", **(given := mergeable(stage)))
    return {"entity": given["entity"]}


def hub_and_another(stage):
    with suppress(InvalidInput):  # unless an earlier call merged it
        stage.memory.split_entity("shared", stage.hub_id)
    return {"entity": stage.hub_id, "into": mergeable(stage)["entity"]}


def merged_hub(stage):
    stage.memory.merge_entities("shared", **hub_and_another(stage))
    return {"entity": stage.hub_id}


def newcomer(stage):
    stage.memory.acting_as(user_id=(user := f"user {stage.serial()}")).shared_memory_write("user", user, "k", 1)
    return {"user": user}


def empty_home(stage):
    return {"archive": stage.archive, "folder": stage.folder, "home": stage.folder / f"home-{stage.serial()}"}


def restore(_, archive, home, folder):
    with Memory(home=home) as memory:
        memory.backups.restore(archive)


def stopped(_):
    run("stop")
    return {}


def merge(memory, entity, into):
    memory.merge_entities("shared", entity, into)


def split(memory, entity):
    memory.split_entity("shared", entity)


READS = [
    Row("entities list", cli="entities list", python=lambda m: m.list_entities("shared")),
    Row(
        "entities list",
        "by part of a name",
        cli="entities list idian",
        python=lambda m: m.list_entities("shared", "idian"),
    ),
    log("the last 100", "log", "log?scope=shared"),
    log("of a type that none has", "log --type invalidated", "log?scope=shared&type=invalidated", types="invalidated"),
    log("of an agent that wrote nothing", "log --agent nobody", agent="nobody"),
    Row(
        "log",
        "of the hub",
        lambda _: {"entity": HUB},
        "log --entity {entity}",
        python=lambda m, entity: drain(m.auditor.log(last=100, entity=entity)),
    ),
    why("the hub", lambda s: s.hub_id),
    why("the chain's entity", lambda s: s.node_id(CHAIN)),
    why("a record of many versions", lambda s: s.memory.shared_memory_read(**VERSIONED).id),
    Row("diff", "the last 100 events", lambda s: {"start": s.head - 100}, "diff {start}", python=difference),
    Row(
        "replay", "the first 100 events", cli="replay --until 100", python=lambda m: drain(m.auditor.replay(until=100))
    ),
    Row("status", cli="status", web="status", python=lambda m: m.operator.status()),
    Row("doctor", cli="doctor", python=lambda m: m.operator.doctor()),
    Row("checkpoint", cli="checkpoint", python=lambda m: m.verifier.checkpoint()),
    Row("prune", "with nothing due", cli="prune", python=lambda m: m.operator.prune()),
    Row("consolidate", "with nothing cold", cli="consolidate", python=Memory.consolidate),
    hook("session-start", "", lambda _: {}),
    hook("user-prompt-submit", "", lambda s: {"prompt": s.question("hub")}),
    hook("user-prompt-submit", ", 1 MB", lambda s: {"prompt": s.new.notes(16_000)}),
    hook("post-tool-use", ", not a memory file", lambda _: {"tool_input": {"file_path": "main.py"}}),
    Row("ui", "the scopes", web="scopes"),
    picture("the overview", lambda _: {}),
    picture("the overview, earlier", lambda s: {"at": s.head // 2}, "&at={at}"),
    picture("the hub", lambda s: {"id": s.hub_id}, "&id={id}"),
    picture("the hub, earlier", lambda s: {"id": s.hub_id, "at": s.head // 20}, "&id={id}&at={at}"),
    picture("the chain, earlier", lambda s: {"id": s.node_id(CHAIN), "at": s.head // 2}, "&id={id}&at={at}"),
    picture("the end of the chain", lambda s: {"id": s.found(about=CHAIN)}, "&id={id}"),
    Row("ui", "start and stop", own=start_and_stop("ui", "--no-open")),
    Row("worker", "start and stop", own=start_and_stop("worker")),
    Row("serve", "start, first answer and stop", own={"stdio": first_answer}),
    Row("serve", "--http: start, ready and stop", own={"HTTP": ready_over_http}),
    Row("install", cli="install claude-code"),
    Row("demo", cli="demo"),
    Row("distribute", "refused, without Citus", cli="distribute", status=1),
]
WRITES = [
    Row("entities merge", "into the hub", mergeable, "entities merge {entity} {into}", python=merge),
    Row("entities split", "from the hub", merged, "entities split {entity}", python=split),
    hook("post-tool-use", "", lambda s: {"tool_input": {"file_path": str(s.file("CLAUDE.md", s.new.notes(200)))}}),
    Row("token create", cli="token create --agent a", python=lambda m: m.access.create_token(user="u", agent="a")),
    Row("token list", cli="token list", python=lambda m: m.access.tokens()),
    Row(
        "token revoke",
        "",
        lambda s: {"id": s.token().details.id},
        "token revoke {id}",
        python=lambda m, id: m.access.revoke_token(id),
    ),
    Row("attach", "", newcomer, "attach acme --user {user}", python=lambda m, user: m.access.attach("acme", user=user)),
]
IMPORTS = [
    importing("200 notes in Markdown", lambda s: s.file(f"{s.serial()}.md", s.new.notes(200))),
    importing("500 episodes", lambda s: s.episodes_file(500)),
    importing("100 episodes again", imported_before),
]
WHOLE = [
    whole("log", "all", cli="log --all", python=lambda m: drain(m.auditor.log())),
    whole("replay", cli="replay --json", python=lambda m: drain(m.auditor.replay())),
    whole("diff", "the second half", lambda s: {"start": s.head // 2}, "diff {start}", python=difference),
    whole("export", python=lambda m: drain(m.auditor.export())),
    whole(
        "export", "GraphML", cli="export --format graphml", python=lambda m: drain(m.auditor.export(format="graphml"))
    ),
    whole("verify", python=lambda m: m.verifier.verify(), own={"Web": verify_in_the_view}),
    whole(
        "backup",
        "",
        lambda s: {"path": s.folder / "archive.jsonl.gz"},
        "backup {path}",
        python=lambda m, path: m.backups.backup(path),
    ),
    whole(
        "verify",
        "--archive",
        lambda s: {"path": s.archive},
        "verify --archive {path}",
        python=lambda m, path: m.verifier.verify_archive(path),
    ),
    whole(
        "verify",
        "--projections",
        cli="verify --projections",
        python=lambda m: m.verifier.verify(projections=True),
        embeds=True,
    ),
    whole(
        "restore", "without the model", empty_home, "restore {archive}", env=NO_MODEL | {"ECHO_MEMORY_HOME": "{home}"}
    ),
    whole(
        "restore", "", empty_home, "restore {archive}", env={"ECHO_MEMORY_HOME": "{home}"}, python=restore, embeds=True
    ),
    *map(rebuild, ("graph", "terms", "heat")),
    rebuild("vectors", embeds=True),
]
CONSOLIDATING = [whole("consolidate", "a year later", cli=f"consolidate --now {NEXT_YEAR}")]
CONSOLIDATED = [
    Row("ui", "the summaries", lambda s: s.summary_id and {}, web="summaries?scope=shared"),
    rebuild("summaries", given=lambda s: s.summary_id and {}),
]
LAST = [
    Row(
        "entities merge",
        "the hub into another",
        hub_and_another,
        "entities merge {entity} {into}",
        python=merge,
        once=True,
    ),
    Row("entities split", "the hub from another", merged_hub, "entities split {entity}", python=split, once=True),
    erase("a fact of the hub", lambda s: s.fact_id("hub")),
    erase("the middle of the chain", lambda s: s.link_of_chain(0.3 + 0.4 * s.new.chance.random())),
    whole("erase", "the chain", lambda s: {"id": s.node_id(CHAIN)}, ERASE),
    whole("erase", "the hub", lambda s: {"id": s.hub_id}, ERASE),
    whole("erase", "the scope", cli="erase --everything --scope shared --reason asked --yes"),
    Row("status", "starting the database", stopped, "status", once=True),
    Row("stop", cli="stop", once=True),
]
