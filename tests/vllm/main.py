"""Runs vLLM's own API server, tokenizer, scheduler, prefix cache and metrics over a stand-in for the model.

It takes the flags of `vllm serve`, and two of its own: --step-ms and --end-token-from.
"""

import sys
from pathlib import Path
from unittest.mock import MagicMock

import uvloop
import vllm.platforms

from no_device import NoDevice

# vLLM imports these at its start, for quantized weights, structured output and HTTP statistics.
UNINSTALLED_MODULES = (
    "compressed_tensors",
    "compressed_tensors.quantization",
    "diskcache",
    "prometheus_fastapi_instrumentator",
)


def main() -> None:
    for name in UNINSTALLED_MODULES:
        sys.modules[name] = MagicMock()
    vllm.platforms.current_platform = NoDevice()

    # These read the platform as they are imported.
    from vllm.entrypoints.openai.api_server import run_server
    from vllm.entrypoints.openai.cli_args import make_arg_parser
    from vllm.model_executor.models import ModelRegistry
    from vllm.utils import FlexibleArgumentParser

    from executor import Behaviour, WeightlessExecutor, WeightlessModel

    ModelRegistry.register_model("WeightlessModel", WeightlessModel)
    parser = make_arg_parser(FlexibleArgumentParser(description=__doc__))
    parser.add_argument("--step-ms", type=float, default=10, help="how long each step of the engine takes")
    parser.add_argument("--end-token-from", type=int, help="after this many tokens, sample only the end token")
    parser.set_defaults(
        host="127.0.0.1",
        model=str(Path(__file__).resolve().parent / "model"),
        served_model_name=["weightless"],
        distributed_executor_backend=WeightlessExecutor,
        block_size=16,
        enforce_eager=True,
    )
    args = parser.parse_args()
    WeightlessExecutor.behaviour = Behaviour(step_seconds=args.step_ms / 1000, end_token_from=args.end_token_from)
    uvloop.run(run_server(args))


if __name__ == "__main__":
    main()
