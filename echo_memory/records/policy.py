"""The kinds of record, and for how long each is kept."""

from typing import Literal, get_args

from echo_memory.events import Source, Tier
from echo_memory.instants import DAY

MetaType = Literal["synthesis_output", "dedup_mapping", "kg_summary"]
Category = Literal["knowledge", "rag", "documents", "memory-agent", "context", "decision", "preference"]

META_TYPES: tuple[str, ...] = get_args(MetaType)

DEFAULT_TIERS: dict[Source, Tier] = {
    "manual": "curated",
    "specialist": "specialist",
    "memory_agent": "memory_agent_lo",
    "migration": "migration",
    "system": "curated",
}
LIFETIMES: dict[Tier, int | None] = {
    "curated": None,
    "migration": 90 * DAY,
    "specialist": 30 * DAY,
    "memory_agent_hi": 14 * DAY,
    "memory_agent_lo": 7 * DAY,
}
GRACE = 90 * DAY  # from a record's expiry or flush until `prune` erases it
