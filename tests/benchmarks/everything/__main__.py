"""Times every tool, command and web request, through each interface that offers it, and prints one table.

    python -m tests.benchmarks.everything [--homes FOLDER] [--sizes 1000 200000] [--only PATTERN] [--json FILE]

The first run fills a home for each size, which takes minutes. Each run then measures on copies. A figure is the
median of 3 to 15 calls, or one call of a command or of a large job. A command's includes its start. Growth is the last
size's figure over the first's, for the first interface that has both. In a large memory, jobs on all of it are run only
as commands, and not at all if they would embed every fact again. The exit status is 1 if a call fails, or if a tool or
command has no row.
"""

import argparse
import json
import re
import statistics
import sys
import time
from pathlib import Path
from tempfile import gettempdir

import typer

from echo_memory.cli import app
from tests.benchmarks.everything import commands, tools
from tests.benchmarks.everything.homes import copy_of, filled
from tests.benchmarks.everything.row import INTERFACES, TOOLS, Row
from tests.benchmarks.everything.stage import Stage

# Each act has a fresh copy of the home. Within one, what changes the memory most comes last.
ACTS = [
    [*tools.READS, *commands.READS, *commands.WHOLE],
    [*tools.WRITES, *commands.WRITES, *tools.LARGE_WRITES, *commands.IMPORTS],
    [*commands.CONSOLIDATING, *tools.CONSOLIDATED, *commands.CONSOLIDATED, *commands.LAST],
]
ROWS = [row for act in ACTS for row in act]
FILLING = Row("import", "everything, when the home was filled", whole=True)
SMALL = 10_000
LEAST_CALLS, MOST_CALLS, SECONDS_A_FIGURE = 3, 15, 0.1


def command_names(command, path=()):
    if not hasattr(command, "commands"):
        yield " ".join(path)
    for name, each in getattr(command, "commands", {}).items():
        yield from command_names(each, (*path, name))


def without_a_row():
    names = {row.name for row in ROWS}
    lines = [f"{row.cli} " for row in ROWS]
    wanted = [*TOOLS, *command_names(typer.main.get_command(app))]
    return [name for name in wanted if name not in names and not any(line.startswith(f"{name} ") for line in lines)]


def measure(stage, row, interface):
    seconds, until = [], time.perf_counter() + SECONDS_A_FIGURE
    for number in range(1 if row.once or interface == "CLI" else MOST_CALLS):
        if number >= LEAST_CALLS and time.perf_counter() > until:
            break
        call, start = row.prepare(stage, interface), time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
    figure = {"ms": 1000 * statistics.median(seconds), "least_ms": 1000 * min(seconds), "calls": len(seconds)}
    return figure | ({"mb": result} if interface == "CLI" and result else {})


def measure_all(stage, rows, wanted):
    """Yields each row, interface and figure."""
    for row in rows:
        for interface in (each for each in row.interfaces if each in wanted):
            if stage.size > SMALL and (row.embeds or (row.whole and interface != "CLI")):
                continue
            try:
                stage.settle()
                figure = measure(stage, row, interface)
            except Exception as error:  # the other rows are still worth having
                figure = {"error": repr(error)}
            print(f"{stage.size:,} {row.title}, {interface}: {figure.get('error') or shown(figure)}", file=sys.stderr)
            yield row, interface, figure


def shown(figure):
    if "ms" not in figure:
        return "failed" if figure else "-"
    return f"{figure['ms']:,.{1 if figure['ms'] < 10 else 0}f}"


def table(rows, sizes, figures):
    facts = " → ".join(f"{size:,}" for size in sizes)
    yield f"| Milliseconds at {facts} facts | {' | '.join(INTERFACES)} | Growth | CLI MB |"
    yield "|---|" + "--:|" * (len(INTERFACES) + 2)
    for row in (row for row in rows if row.title in figures):
        series = {name: [by_size.get(size, {}) for size in sizes] for name, by_size in figures[row.title].items()}
        cells = [" → ".join(map(shown, series.get(name, []))) for name in INTERFACES]
        ends = [(each[0]["ms"], each[-1]["ms"]) for each in series.values() if "ms" in each[0] and "ms" in each[-1]]
        growth = f"{ends[0][1] / ends[0][0]:.1f}" if ends and len(sizes) > 1 else ""
        peaks = " → ".join(str(each["mb"]) for each in series.get("CLI", []) if "mb" in each)
        yield f"| {row.title}{' (bulk)' * row.whole} | {' | '.join(cells)} | {growth} | {peaks} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--homes", type=Path, default=Path(gettempdir(), "everything"), help="where they are kept")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1_000, 200_000])
    parser.add_argument("--only", type=re.compile, default="", metavar="PATTERN", help="rows whose titles it finds")
    parser.add_argument("--through", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the figures here too")
    options = parser.parse_args()
    if missing := without_a_row():
        sys.exit(f"no row times {', '.join(missing)}")
    if not (rows := [row for row in ROWS if options.only.search(row.title.replace("`", ""))]):
        parser.error("--only finds no row")
    figures, failed = {FILLING.title: {"CLI": {}}}, False
    for size in options.sizes:
        kept = filled(folder := options.homes.absolute() / str(size), size)
        figures[FILLING.title]["CLI"][size] = kept["import"]
        for act in filter(None, ([row for row in act if row in rows] for act in ACTS)):
            with copy_of(folder) as copy, Stage(copy, size, kept["samples"]) as stage:
                for row, interface, figure in measure_all(stage, act, options.through):
                    figures.setdefault(row.title, {}).setdefault(interface, {})[size] = figure
                    failed |= "error" in figure
    print(*table([FILLING, *rows], options.sizes, figures), sep="\n")
    if options.json:
        options.json.write_text(json.dumps(figures, indent=1))
    sys.exit(failed)


if __name__ == "__main__":
    main()
