"""The types in `Memory`'s signatures that writing and recall do not need.

Each is imported at its first use, be that a call or `typing.get_type_hints`, so that a command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from echo_memory.access.administrator import Administrator as Administrator
    from echo_memory.audit.auditor import Auditor as Auditor
    from echo_memory.audit.results import AuditLog as AuditLog
    from echo_memory.audit.results import Story as Story
    from echo_memory.audit.verifier import Verifier as Verifier
    from echo_memory.consolidation.consolidator import Consolidated as Consolidated
    from echo_memory.consolidation.consolidator import Consolidator as Consolidator
    from echo_memory.consolidation.consolidator import OnProgress as OnProgress
    from echo_memory.consolidation.wording import Worded as Worded
    from echo_memory.explorer.explorer import Explorer as Explorer
    from echo_memory.operating.backup import Backups as Backups
    from echo_memory.operating.operator import Operator as Operator
    from echo_memory.projections.runner import Report as Report
    from echo_memory.records.items import Items as Items
    from echo_memory.writing.imports import Imported as Imported
    from echo_memory.writing.imports import Item as Item

_MODULES = {
    "Administrator": "access.administrator",
    "Auditor": "audit.auditor",
    "AuditLog": "audit.results",
    "Story": "audit.results",
    "Verifier": "audit.verifier",
    "Consolidated": "consolidation.consolidator",
    "Consolidator": "consolidation.consolidator",
    "OnProgress": "consolidation.consolidator",
    "Worded": "consolidation.wording",
    "Explorer": "explorer.explorer",
    "Backups": "operating.backup",
    "Operator": "operating.operator",
    "Report": "projections.runner",
    "Items": "records.items",
    "Imported": "writing.imports",
    "Item": "writing.imports",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(import_module(f"echo_memory.{_MODULES[name]}"), name)
