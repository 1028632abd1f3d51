"""Agent frameworks make tools of methods by reading their hints."""

import inspect
import subprocess
import sys
from typing import get_type_hints

import pydantic
import pytest

from echo_memory import AsyncMemory, Memory, RemoteMemory
from echo_memory.writing.imports import Line
from tests.support import episode, fact


@pytest.mark.parametrize("kind", [Memory, AsyncMemory, RemoteMemory])
def test_the_hints_of_every_public_method_and_property_resolve(kind):
    public = [getattr(member, "fget", member) for name, member in inspect.getmembers(kind) if name[0] != "_"]
    assert all("return" in get_type_hints(member) for member in public)


@pytest.mark.parametrize("name", ["explain_fact", "get_audit_log", "write_summary", "consolidate", "items"])
@pytest.mark.parametrize("face", [lambda memory: memory, AsyncMemory.of], ids=["sync", "async"])
def test_pydantic_can_validate_a_call(face, name):
    with Memory() as memory, pytest.raises(pydantic.ValidationError, match="scope"):
        call = pydantic.validate_call(getattr(face(memory), name))(scope=5)
        call.send(None)  # a coroutine is checked once it starts


def test_opening_a_memory_imports_no_other_subject():
    script = "import sys, echo_memory; echo_memory.Memory(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"echo_memory.audit", "echo_memory.operating", "echo_memory.records.items", "sqlite3"} & set(loaded)


def test_pydantic_can_validate_an_import(memory):
    validated = pydantic.validate_call(config={"arbitrary_types_allowed": True})(memory.import_lines)
    assert validated([Line(1, episode(fact("Billing uses Adyen")))]).facts == 1
