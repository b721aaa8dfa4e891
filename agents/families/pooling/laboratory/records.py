"""The schema of a plate's log: a header with the problem, then each round's pools and its results."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter

type Result = Literal["negative", "positive", "failed"]


class Sample(BaseModel, strict=True):
    """A row of the sample sheet."""

    name: str
    risk: float | None = None  # None is the problem's prevalence
    well: str = ""


class Pool(BaseModel, strict=True):
    """One test."""

    name: str
    assay: str
    samples: list[str] = Field(min_length=1)
    well: str = ""


class Header(BaseModel, strict=True):
    """The first line."""

    version: Literal[2] = 2
    env: str
    arguments: dict[str, Any]  # without what `samples` defines
    policy: str
    plate: str  # a random code in the name of each pool, so that another plate's results are never accepted
    samples: list[Sample]


class RoundEntry(BaseModel, strict=True):
    """The pools of the next round. They replace those of a round that has no results."""

    event: Literal["round"] = "round"
    pools: list[Pool] = Field(min_length=1)


class ResultsEntry(BaseModel, strict=True):
    """The results of the latest round."""

    event: Literal["results"] = "results"
    file: str
    ct_cutoff: float | None
    results: dict[str, Result]  # by pool


type Entry = Annotated[RoundEntry | ResultsEntry, Field(discriminator="event")]
HEADER_ADAPTER = TypeAdapter(Header)
ENTRY_ADAPTER: TypeAdapter[Entry] = TypeAdapter(Entry)
