"""Asks an engine's own parser about command lines, without starting a server. Run it with that engine's Python.

    check_flags.py USES.json COMPLAINTS.json

Each use names a `parser`, and has the `flags` after the program or the name of an environment `variable`. For each, the
output has what the engine objected to, or an empty string. A deprecation is an objection too, since it is a later
release's error. The parser dynamo.vllm needs vLLM's Python, and $ROUTERS_FOLDER from routers-install.
"""

from __future__ import annotations

import argparse
import contextlib
import functools
import importlib
import io
import json
import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from unittest import mock


class Engine(NamedTuple):
    parse: Callable[[list[str]], object]
    reads_variable: Callable[[str], bool] = lambda _: False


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


def router(package: str) -> Engine:
    return Engine(parse=importlib.import_module(f"{package}.launch_router").parse_router_args)


def dynamo_frontend() -> Engine:
    main = importlib.import_module("dynamo.frontend.main")

    def parse(flags: list[str]) -> object:
        with mock.patch.object(sys, "argv", ["frontend", *flags]):
            return main.parse_args()

    return Engine(parse=parse)


def dynamo_vllm() -> Engine:
    # Last on the path, so that vLLM keeps its own packages. Dynamo's extension suits any Python.
    sys.path.extend(str(folder) for folder in Path(os.environ["ROUTERS_FOLDER"]).glob("lib/*/site-packages"))
    # Its parse_args goes on to fetch the model.
    return Engine(parse=importlib.import_module("dynamo.vllm.args")._parse_cli_args)


PARSERS: dict[str, Callable[[], Engine]] = {
    "vllm": vllm,
    "sglang": sglang,
    "vllm-router": lambda: router("vllm_router"),
    "sglang-router": lambda: router("sglang_router"),
    "dynamo.frontend": dynamo_frontend,
    "dynamo.vllm": dynamo_vllm,
}


@functools.cache
def engine_named(parser: str) -> Engine:
    return PARSERS[parser]()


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


def main(uses_file: str, complaints_file: str) -> None:
    complaints = [
        complaint_about_variable(engine_named(use["parser"]), use["variable"])
        if "variable" in use
        else complaint_about_flags(engine_named(use["parser"]), use["flags"])
        for use in json.loads(Path(uses_file).read_text())
    ]
    Path(complaints_file).write_text(json.dumps(complaints))


if __name__ == "__main__":
    main(*sys.argv[1:])
