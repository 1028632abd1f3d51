"""Whatever a command is given, it does its job or says what is wrong. It never ends in a traceback."""

from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from echo_memory import EchoMemoryError
from echo_memory.cli import app
from tests.fuzzing import TEXT

COMMANDS = {
    "remember _": "--source --relation --target --replaces --supersedes --at --scope --agent",
    "recall _": "--about --as-of --valid-at --project --summary --top-k --max-chars",
    "trace-cause _": "--direction --max-hops",
    "forget _": "--reason --scope",
    "entities list _": "--limit",
    "entities merge _ billing": "--reason",
    "entities split _": "--scope",
    "pending": "--done --project",
    "token create --agent _": "--user --org --team --allow --expires --record-scope --source",
    "token revoke _": "--reason",
    "attach _": "--user --team",
}
# As a shell can pass them: without NUL, and with a byte that is not UTF-8 in the place of a lone surrogate.
WORDS = TEXT.map(lambda text: text.replace("\0", "").replace("\ud800", "\udcff")) | st.integers().map(str)


@settings(max_examples=settings().max_examples * 6 // 10)
@given(st.sampled_from(sorted(COMMANDS)), st.just("billing") | WORDS, WORDS, st.data())
def test_no_argument_ends_in_a_traceback(database_url, command, argument, value, data):
    option = data.draw(st.sampled_from(COMMANDS[command].split()))
    result = CliRunner().invoke(app, [*(argument if word == "_" else word for word in command.split()), option, value])
    assert isinstance(result.exception, EchoMemoryError | OSError | SystemExit | None), result.exc_info
    assert "\x1b" not in result.stdout
