"""Runs commands of `vllm bench serve` in one process, since importing vLLM takes far longer than they do.

It reads commands.json, a list of lists of flags. It writes flags.json, which says of each flag of vLLM's parser whether
it takes a value.
"""

import json
from pathlib import Path

from vllm.benchmarks import serve
from vllm.utils.argparse_utils import FlexibleArgumentParser

parser = FlexibleArgumentParser(add_help=False)
serve.add_cli_args(parser)
takes_value = {flag: action.nargs != 0 for action in parser._actions for flag in action.option_strings}
Path("flags.json").write_text(json.dumps(takes_value))
for command in json.loads(Path("commands.json").read_text()):
    serve.main(parser.parse_args(command))
