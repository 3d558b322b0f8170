"""Uses both halves of the installed package, in a folder that TestThePythonPackage has prepared."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from datetime import datetime, timezone
from pathlib import Path

import orchestrator_workload
from orchestrator import BadInput, Client, OrchestratorError

# With two arms, a pass would depend on their timings.
ONE_ARM = ["--arm", "old"]


def raised(kind: type[Exception], call: Callable[[], object]) -> str:
    try:
        call()
    except kind as error:
        return str(error)
    raise AssertionError(f"no {kind.__name__}")


def on_this_machine() -> None:
    client = Client(data="local")
    began = datetime.now(timezone.utc)
    # The simulator never gives the right sum, so no floor but 0 is met.
    good = client.submit("plan.yaml", variables={"floor": 0}, labels={"branch": "main"}, flags=ONE_ARM)
    bad = client.submit(Path("plan.yaml"), variables={"floor": 0.9}, labels={"branch": "a=b, c"})
    assert (good.verdict, good.passed, bad.verdict, bad.passed) == ("pass", True, "regress", False), (good, bad)
    assert [(g.candidate, g.metric, g.verdict) for g in bad.gates] == [("new", "pass_rate", "regress")], bad.gates
    assert client.result().analysis == bad.analysis
    assert "regress" in bad.report("junit")

    listed = client.experiments(name="sums")
    assert [(e.id, e.state, e.verdict) for e in listed] == [(r.id, r.verdict, r.verdict) for r in (bad, good)], listed

    rows = client.rows(name="sums")
    # Each launch has two conversations of two turns.
    assert rows.groupby(["label_branch", "var_floor"]).size().to_dict() == {("main", "0"): 8, ("a=b, c", "0.9"): 32}
    assert len(bad.rows(measured_only=False, columns=["lane"])) > 32
    assert [rows[name].dtype.kind for name in ("ttft", "prompt_tokens", "ok", "sent")] == ["f", "i", "b", "M"]
    assert ((began <= rows.submitted) & (rows.submitted <= rows.launched) & (rows.launched <= rows.sent)).all()
    assert (rows.sent <= rows.ended).all()
    assert rows.error.isna().all() and rows.scores[0] == {"credit": 0}
    assert (rows.itl.map(len) == rows.chunks - 1).all()

    effect = bad.effects().set_index("metric").loc["ttft"]
    (analysed,) = (e for e in bad.analysis["lanes"]["sums"]["effects"] if e["metric"] == "ttft")
    assert [effect[key] for key in ("estimate", "low", "high")] == [
        analysed[key] for key in ("estimate", "low", "high")
    ]

    assert 'no "flor"' in raised(BadInput, lambda: client.submit("plan.yaml", variables={"flor": 1}))
    assert "give ids" in raised(BadInput, client.rows)
    assert "on PATH" in raised(OrchestratorError, Client(binary="missing").result)


def on_a_fleet(controller: str, token_file: str) -> None:
    client = Client(controller, token_file, progress=False)
    assert client.wait(client.start("plan.yaml", flags=ONE_ARM)).passed

    # No agent has this label.
    waiting = client.start("plan.yaml", variables={"where": {"rack": "none"}})
    raised(TimeoutError, lambda: client.wait(waiting, timeout=0.5))
    assert client.experiments(limit=1)[0].state == "waiting"
    assert not client.result(waiting).finished and client.rows(waiting).empty and client.effects(waiting).empty
    client.cancel(waiting)
    assert "cancelled" in raised(OrchestratorError, lambda: client.wait(waiting))


if __name__ == "__main__":
    on_this_machine()
    on_a_fleet(*sys.argv[1:])
    print(json.dumps({"sdk": orchestrator_workload.__file__}))
