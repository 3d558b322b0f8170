"""Asks an engine's own parser about command lines, without starting a server. Run it with that engine's Python.

    check_flags.py vllm|sglang USES.json COMPLAINTS.json

Each use has the `flags` after the program, or the name of an environment `variable`. For each, the output has what the
engine objected to, or an empty string. A deprecation is an objection too, since it is a later release's error.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import json
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


class Engine(NamedTuple):
    parse: Callable[[list[str]], object]
    reads_variable: Callable[[str], bool]


def vllm() -> Engine:
    from vllm import envs
    from vllm.entrypoints.cli.serve import ServeSubcommand, validate_parsed_serve_args
    from vllm.utils.argparse_utils import FlexibleArgumentParser

    parser = FlexibleArgumentParser()
    ServeSubcommand().subparser_init(parser.add_subparsers(dest="subparser"))
    return Engine(
        parse=lambda flags: validate_parsed_serve_args(parser.parse_args(["serve", *flags])),
        reads_variable=lambda name: name in envs.environment_variables,
    )


def sglang() -> Engine:
    from sglang.srt.environ import envs
    from sglang.srt.server_args import ServerArgs

    parser = argparse.ArgumentParser()
    ServerArgs.add_cli_args(parser)
    return Engine(parse=parser.parse_args, reads_variable=lambda name: hasattr(envs, name))


def complaint_about_flags(engine: Engine, flags: list[str]) -> str:
    said = io.StringIO()
    handler = logging.StreamHandler(said)
    handler.setLevel(logging.WARNING)
    # vLLM's logger does not pass its records on to the root.
    for logger in (logging.getLogger(), logging.getLogger("vllm")):
        logger.handlers = [handler]
    with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
        try:
            engine.parse(flags)
        except (SystemExit, TypeError, ValueError) as error:
            return said.getvalue().rpartition("error: ")[2] or repr(error)
    return said.getvalue()


def complaint_about_variable(engine: Engine, name: str) -> str:
    return "" if engine.reads_variable(name) else f"{name} is not read"


def main(engine_name: str, uses_file: str, complaints_file: str) -> None:
    engine = {"vllm": vllm, "sglang": sglang}[engine_name]()
    complaints = [
        complaint_about_variable(engine, use["variable"])
        if "variable" in use
        else complaint_about_flags(engine, use["flags"])
        for use in json.loads(Path(uses_file).read_text())
    ]
    Path(complaints_file).write_text(json.dumps(complaints))


if __name__ == "__main__":
    main(*sys.argv[1:])
