"""What a caller may ask of records. The descriptions are what an agent reads in the tools' schemas."""

import unicodedata
from collections.abc import Mapping
from hashlib import pbkdf2_hmac
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PlainValidator,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
    model_validator,
)

from echo_memory.arguments import MAX_NAME, Arguments, Id, Mapped, Name, Text, Word, note_redactions
from echo_memory.events import Source, Tier
from echo_memory.records import values
from echo_memory.records.policy import Category, MetaType
from echo_memory.writing.sources import EntityType

MAX_PAGE = 1_000
MAX_TTL = 100 * 365 * 86_400


def folded(name: str) -> str:
    """A name or a key as it identifies a record."""
    return unicodedata.normalize("NFC", name.strip().lower())


def secret_digest(name: str) -> str:
    """Two keys that differ only in a secret must stay two. The digest is short and slow, as a password may be weak."""
    return "#" + pbkdf2_hmac("sha256", name.encode(), b"record key", 100_000, 4).hex()


def _label(given: Any, validate: ValidatorFunctionWrapHandler) -> str:
    """What comes back must find the record again. Folding can lengthen a name, and can turn it into a secret."""
    name = folded(validate(folded(validate(given))))
    if isinstance(given, str) and name.count("[redacted:") > folded(given).count("[redacted:"):
        name += secret_digest(folded(given))
    if len(name) > MAX_NAME:
        raise ValueError(f"is longer than the limit of {MAX_NAME} characters once its secret is masked")
    return name


def _value(given: Any, info: ValidationInfo) -> Any:
    value, kinds = values.storable(given.text if isinstance(given, _Kept) else given, info.data.get("key", ""))
    note_redactions(info, kinds)
    return value


def _object(given: Any, info: ValidationInfo) -> Any:
    if not isinstance(given, Mapping):
        raise ValueError("should be an object")
    return _value(given, info)


def _as_category(given: Any) -> Any:
    return given.strip().lower().replace("_", "-").replace(" ", "-") if isinstance(given, str) else given


Label = Annotated[Name, WrapValidator(_label)]
# A schema must give one type, and most values are objects. The description says that any other is accepted.
Value = Annotated[
    Any,
    PlainValidator(_value),
    WithJsonSchema({"type": "object"}),
    Field(description="Usually an object, but any JSON up to 1 MB. [label](entity_type:entity_name) makes a link"),
]
Object = Annotated[dict[str, Any], PlainValidator(_object), Mapped, WithJsonSchema({"type": "object"})]
Kind = Annotated[EntityType, Word, Field(description="What the entity is")]
AnyKind = Annotated[EntityType | None, Word, Field(description="Only entities of this type")]
MetaKind = Annotated[MetaType, Word, Field(description="What the data is")]
EntityName = Annotated[Label, Field(description="The entity's name, in any case")]
AnyName = Annotated[Label | None, Field(description="Only entities of this name")]
Key = Annotated[Label, Field(description="Names the record within its entity, such as payment_terms")]
Claimed = Annotated[Source, Word, Field(description="Who is writing: it limits the types, and sets the default tier")]
Confidence = Annotated[float, Field(ge=0, le=1, description="How sure the writer is")]
AnyTier = Annotated[Tier | None, Word, Field(description="Expires never (curated), or in 90, 30, 14 or 7 days")]
AnyCategory = Annotated[Category | None, BeforeValidator(_as_category), Field(description="A label to search by")]
AutoLink = Annotated[bool, Field(description="Make links of the references in the value")]
Direction = Annotated[Literal["both", "outgoing", "incoming"], Word, Field(description="Which links to follow")]
Limit = Annotated[int, Field(ge=1, le=MAX_PAGE, description="The most in one page")]
Cursor = Annotated[str | None, Field(max_length=8_000, description="The next_cursor of the page before")]


class _Kept:
    """A blank string as a value, which `Arguments` would otherwise take for an argument that was left out."""

    def __init__(self, text: str) -> None:
        self.text = text


class Request(Arguments):
    client_id: Name | None = Field(None, description="Your own tenant; best left out")

    @model_validator(mode="before")
    @classmethod
    def _keep_blank_values(cls, given: Mapping[str, Any]) -> Mapping[str, Any]:
        texts = {name: _Kept(text) for name in ("value", "body") if isinstance(text := given.get(name), str)}
        return {**given, **texts}


class Write(Request):
    entity_type: Kind
    entity_name: EntityName
    key: Key
    value: Value
    category: AnyCategory = None
    agent_id: Name | None = Field(None, description="Kept in metadata")
    ttl: int | None = Field(None, ge=1, le=MAX_TTL, description="Seconds until it expires; overrides ttl_tier")
    priority: int | None = Field(None, ge=0, le=100, description="Kept in metadata")
    supersede: bool = Field(False, description="If the key exists, make its next version")
    source: Claimed = "manual"
    confidence: Confidence = 1.0
    ttl_tier: AnyTier = None
    auto_link: AutoLink = True


class Update(Request):
    entity_type: str
    entity_name: EntityName
    key: Key
    frontmatter: Object | None = Field(None, description="Metadata; left out, the record keeps its own")
    source: Claimed = "manual"
    confidence: Confidence = 1.0
    ttl_tier: AnyTier = None
    expected_version: int | None = Field(None, ge=0, description="Refuse unless this is the current version; 0: none")


class Upsert(Update):
    entity_type: Kind
    body: Value
    auto_link: AutoLink = True

    @model_validator(mode="after")
    def _snapshot_has_frontmatter(self) -> Self:
        if self.entity_type == "snapshot" and not self.frontmatter:
            raise ValueError("frontmatter: a snapshot needs it: give an object that says what this is a snapshot of")
        return self


class MetaUpsert(Update):
    entity_type: MetaKind
    value: Value = Field(description="Usually an object, but any JSON up to 1 MB")


class Address(Request):
    entity_type: str
    entity_name: EntityName
    key: Key
    version: int | None = Field(None, ge=1, lt=2**63, description="An earlier version")


class Read(Address):
    entity_type: Kind


class MetaRead(Address):
    entity_type: MetaKind


class Paged(Request):
    limit: Limit = 100
    cursor: Cursor = None


class List(Paged):
    entity_type: AnyKind = None


class MetaList(Paged):
    entity_type: Annotated[MetaType | None, Word] = Field(None, description="Only data of this type")


class Export(List):
    entity_name: AnyName = None


class Search(Request):
    query: Text = Field(description="A question or keywords")
    entity_type: AnyKind = None
    category: AnyCategory = None
    match_count: int = Field(10, ge=1, le=100, description="The most results")
    match_threshold: float = Field(0.3, ge=0, le=1, description="The least similarity")


class Flush(Request):
    entity_type: AnyKind = None
    entity_name: AnyName = None
    key: Label | None = Field(None, description="Only records with this key")
    confirm: bool = Field(False, description="Needed to flush everything, with no filter")

    @model_validator(mode="after")
    def _is_meant(self) -> Self:
        if not (self.entity_type or self.entity_name or self.key or self.confirm):
            raise ValueError("confirm: with no filter this flushes every record: give a filter, or confirm=true")
        return self


class MakeLink(Request):
    source_entity_type: Kind
    source_entity_name: EntityName
    target_entity_type: Kind
    target_entity_name: EntityName
    link_type: Label = Field(description="works_for, supplies, references...")
    source: Claimed = "manual"
    confidence: Confidence = 1.0
    metadata: Object | None = Field(None, description="Kept with the link")

    @model_validator(mode="after")
    def _has_two_ends(self) -> Self:
        if (self.source_entity_type, self.source_entity_name) == (self.target_entity_type, self.target_entity_name):
            raise ValueError("target_entity_name: an entity cannot be linked to itself: name another")
        return self


class Unlink(Request):
    link_id: Id = Field(description="The link's id")


class GetLinks(Export):
    link_type: Label | None = Field(None, description="Only links of this type")
    direction: Direction = "both"


class Graph(Request):
    mode: Annotated[Literal["neighbors", "reachable", "path", "cluster"], Word] = Field(
        description="neighbors: one step; reachable: up to max_depth; path: a shortest one to the target; "
        "cluster: all that is connected, whichever way links point"
    )
    entity_type: Kind
    entity_name: EntityName
    max_depth: int = Field(3, ge=1, le=5, description="The most steps")
    max_nodes: int = Field(100, ge=1, le=500, description="The most nodes, nearest first")
    direction: Direction = "both"
    link_type_filter: Label | None = Field(None, description="Follow only links of this type")
    target_entity_type: AnyKind = Field(None, description="For path")
    target_entity_name: AnyName = Field(None, description="For path")

    @model_validator(mode="after")
    def _path_has_a_target(self) -> Self:
        if self.mode == "path" and not (self.target_entity_type and self.target_entity_name):
            raise ValueError("target_entity_type and target_entity_name: a path needs both")
        return self


class PreFlight(Request):
    agent_slug: Label = Field(description="The agent's name, under which its runs are stored")
    max_executions: int = Field(5, ge=1, le=50, description="How many of its latest runs")


class Claim(Arguments):
    source: Claimed


class Named(Arguments):
    entity_type: Kind
    entity_name: EntityName


class Notes(Request):
    value: Value
