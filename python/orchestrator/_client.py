"""The client. Each call is one command, so a script and a terminal give the same answer."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, Union

from ._command import BadInput, run
from ._records import JSON, Experiment, Gate, Verdict

if TYPE_CHECKING:
    import pandas

Path = Union[str, "os.PathLike[str]"]
ReportFormat = Literal["text", "summary", "markdown", "html", "json", "junit"]

# The exit codes of pass, regress, inconclusive and invalid.
_VERDICT_CODES = (0, 1, 3, 4)
_SCHEMA = "orchestrator-analysis/v1"


@dataclass(frozen=True)
class Client:
    """Talks to a controller, or else runs experiments on this machine.

    What is left out comes from ORCHESTRATOR_CONTROLLER, ORCHESTRATOR_TOKEN and ORCHESTRATOR_DATA.
    """

    controller: str | None = None
    token_file: Path | None = None
    data: Path | None = None
    binary: Path = "orchestrator"
    progress: bool = True
    """Whether `submit` and `wait` print their progress to standard error."""

    def submit(
        self,
        plan: Path,
        *,
        variables: Mapping[str, object] | None = None,
        labels: Mapping[str, str] | None = None,
        flags: Sequence[str] = (),
    ) -> Result:
        """Run a plan to its verdict. `flags` are further ones of the command, such as `--smoke`. Ctrl-C cancels it."""
        return self._conclude(self._command("submit", _plan_flags(variables, labels, flags) + ["--json"], [plan]))

    def start(
        self,
        plan: Path,
        *,
        variables: Mapping[str, object] | None = None,
        labels: Mapping[str, str] | None = None,
        flags: Sequence[str] = (),
    ) -> str:
        """Leave a plan running on the controller, and return its id for `wait`."""
        command = self._command("submit", _plan_flags(variables, labels, flags) + ["--detach", "--json"], [plan])
        return str(json.loads(run(command))["id"])

    def wait(self, id: str, *, timeout: float | None = None) -> Result:
        """Wait for a verdict. After a TimeoutError or Ctrl-C, the experiment goes on."""
        return self._conclude(self._command("watch", ["--json"], [id]), timeout)

    def cancel(self, id: str) -> None:
        """Stop an experiment and keep its rows."""
        run(self._command("cancel", [], [id]))

    def result(self, id: str = "latest") -> Result:
        """The result as it stands. An experiment that has not finished is inconclusive at best."""
        return _parse_result(self, self.report(id, "json"))

    def report(self, id: str = "latest", format: ReportFormat = "text") -> str:
        return run(self._command("report", [f"--format={format}"], [id]))

    def experiments(
        self, *, name: str | None = None, labels: Mapping[str, str] | None = None, limit: int | None = None
    ) -> list[Experiment]:
        """The experiments and studies that meet every filter, newest first."""
        flags = ["--json", *_given(name=name, limit=limit), *_assignments("label", labels)]
        lines = run(self._command("list", flags, [])).split("\n")
        return [Experiment.from_json(json.loads(line)) for line in lines if line]

    def rows(
        self,
        *ids: str,
        name: str | None = None,
        labels: Mapping[str, str] | None = None,
        columns: Sequence[str] | None = None,
        measured_only: bool = True,
    ) -> pandas.DataFrame:
        """A row for each request of the experiments with these ids, or with this name and these labels.

        Warm-up requests are left out unless `measured_only` is false. Failed ones are there, with `ok` false.
        """
        return self._table("rows", ids, name, labels, columns, measured_only)

    def effects(self, *ids: str, name: str | None = None, labels: Mapping[str, str] | None = None) -> pandas.DataFrame:
        """A row for each lane, candidate and metric: the change from the baseline, with its confidence interval."""
        return self._table("effects", ids, name, labels, None, False)

    def _table(
        self,
        table: str,
        ids: Sequence[str],
        name: str | None,
        labels: Mapping[str, str] | None,
        columns: Sequence[str] | None,
        measured_only: bool,
    ) -> pandas.DataFrame:
        # The command would take the latest, which a script with an empty list of ids did not mean.
        if not (ids or name or labels):
            raise BadInput('give ids, such as "latest", or a name or labels')
        try:
            import pandas  # noqa: F401
            import pyarrow.parquet
        except ImportError as missing:
            raise ImportError("rows and effects need pandas and pyarrow: pip install pandas pyarrow") from missing
        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "table.parquet")
            flags = _given(table=table, format="parquet", out=path, name=name) + _assignments("label", labels)
            run(self._command("export", flags, ids))
            filters = [("measured", "=", True)] if measured_only else None
            read = pyarrow.parquet.read_table(path, columns=columns, filters=filters)
        return read.to_pandas(maps_as_pydicts="strict")

    def _conclude(self, command: Sequence[str], timeout: float | None = None) -> Result:
        return _parse_result(self, run(command, accept=_VERDICT_CODES, progress=self.progress, timeout=timeout))

    def _command(self, name: str, flags: Sequence[str], arguments: Sequence[Path]) -> list[str]:
        connection = _given(controller=self.controller, token_file=self.token_file, data=self.data)
        return [os.fspath(self.binary), name, *connection, *flags, "--", *(os.fspath(word) for word in arguments)]


@dataclass(frozen=True)
class Result:
    """The analysis of one experiment."""

    id: str
    name: str
    verdict: Verdict
    finished: bool
    recommended: Sequence[str]
    """The names of the candidates that are better, with nothing against them."""
    reasons: Sequence[str]
    warnings: Sequence[str] = field(repr=False)
    gates: Sequence[Gate] = field(repr=False)
    analysis: JSON = field(repr=False)
    """All of it, as `report --format json` prints it."""
    client: Client = field(repr=False)

    @property
    def passed(self) -> bool:
        """Whether it is safe to ship. A plan without gates has the verdict `none`, and never passes."""
        return self.verdict == "pass"

    def rows(self, *, columns: Sequence[str] | None = None, measured_only: bool = True) -> pandas.DataFrame:
        return self.client.rows(self.id, columns=columns, measured_only=measured_only)

    def effects(self) -> pandas.DataFrame:
        return self.client.effects(self.id)

    def report(self, format: ReportFormat = "text") -> str:
        return self.client.report(self.id, format)


def _parse_result(client: Client, printed: str) -> Result:
    analysis = json.loads(printed)
    if analysis["schema"] != _SCHEMA:
        raise BadInput(f"{analysis['id']} is a study, and only an experiment has a Result; report() takes either")
    arms = analysis["arms"]
    return Result(
        id=analysis["id"],
        name=analysis["name"],
        verdict=analysis["verdict"],
        finished=analysis["state"] == "finished",
        recommended=[arms[letter]["name"] for letter in analysis["recommended"] or []],
        reasons=analysis["reasons"] or [],
        warnings=analysis["warnings"] or [],
        gates=[Gate.from_json(gate, arms) for gate in analysis["gates"] or []],
        analysis=analysis,
        client=client,
    )


def _given(**values: Path | int | None) -> list[str]:
    return [f"--{name.replace('_', '-')}={_spell(value)}" for name, value in values.items() if value is not None]


def _assignments(flag: str, values: Mapping[str, object] | None) -> list[str]:
    return [f"--{flag}={name}={_spell(value)}" for name, value in (values or {}).items()]


def _plan_flags(
    variables: Mapping[str, object] | None, labels: Mapping[str, str] | None, flags: Sequence[str]
) -> list[str]:
    return [*_assignments("set", variables), *_assignments("label", labels), *flags]


def _spell(value: object) -> str:
    """A value as a plan would have it. JSON is YAML, and str() also suits paths and NumPy's numbers."""
    if value is None or isinstance(value, (bool, list, tuple, dict)):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)
