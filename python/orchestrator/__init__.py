"""Run benchmarks and read their results: `Client().submit("plan.yaml").effects()`.

The client drives the `orchestrator` program, which must be installed too. To write a workload, see the package
`orchestrator_workload`.
"""

from ._client import Client, Result
from ._command import BadInput, OrchestratorError
from ._records import Experiment, Gate, Verdict

__all__ = ["BadInput", "Client", "Experiment", "Gate", "OrchestratorError", "Result", "Verdict"]
