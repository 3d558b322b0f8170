"""What the program's JSON says of a gate and of an experiment."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import datetime, timedelta, timezone
from typing import Any, Literal

Verdict = Literal["pass", "regress", "inconclusive", "invalid", "none"]
JSON = Mapping[str, Any]

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


@dataclass(frozen=True)
class Gate:
    """A gate's judgement of one candidate in one lane. The figures are in `unit`, and None where they are unknown."""

    lane: str
    candidate: str
    """The arm's name."""
    metric: str
    stat: str
    group: str
    """The category, agent or the like, for a gate with `by`."""
    estimate: float | None
    low: float | None
    high: float | None
    threshold: float | None
    unit: str
    verdict: Verdict
    reason: str
    only_warns: bool

    @staticmethod
    def from_json(gate: JSON, arms: JSON) -> Gate:
        derived = {
            "candidate": arms[gate["candidate"]]["name"],
            "group": gate.get("group", ""),
            "only_warns": gate.get("severity") == "warn",
        }
        values = {**gate, **derived}
        return Gate(**{field.name: values[field.name] for field in fields(Gate)})


@dataclass(frozen=True)
class Experiment:
    """A line of `orchestrator list`."""

    id: str
    name: str
    state: str
    """As `list` shows it: waiting, running, cancelled and so on, or the verdict."""
    verdict: Verdict | None
    labels: Mapping[str, str]
    submitted: datetime
    ended: datetime | None

    @staticmethod
    def from_json(listed: JSON) -> Experiment:
        ended = int(listed["ended_unix_us"])
        return Experiment(
            id=listed["id"],
            name=listed["name"],
            state=listed["plain_state"],
            verdict=listed["verdict"] or None,
            labels=listed["labels"],
            submitted=_EPOCH + timedelta(microseconds=int(listed["submitted_unix_us"])),
            ended=_EPOCH + timedelta(microseconds=ended) if ended else None,
        )
