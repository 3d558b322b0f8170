"""Serve a workload plugin from Python.

An agent supplies this package to the plugins that it runs, so its Python needs only grpcio and protobuf.
The messages and their fields are those of proto/workload/v1/workload.proto.
"""

from __future__ import annotations

import base64
import json
import logging
import os
import random
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from queue import SimpleQueue
from threading import Thread
from types import SimpleNamespace
from typing import Any, ClassVar

import grpc
from google.protobuf import descriptor_pool
from google.protobuf.internal import builder

from ._descriptor import DESCRIPTOR

_file = descriptor_pool.Default().AddSerializedFile(base64.b64decode(DESCRIPTOR))
_classes: dict[str, Any] = {}
builder.BuildTopDescriptorsAndMessages(_file, "workload_pb2", _classes)

# Messages are made at run time, so a type checker cannot know their fields.
Proto = Any
pb = SimpleNamespace(**_classes)
Settings = Mapping[str, Any]

# Each conversation may wait in `next` at once, and time in a queue would change the load that the server sees. So this
# is more than a lane can have in flight. A thread is started only when none is idle.
_MAX_CALLS = 1 << 16

_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}


@dataclass(frozen=True)
class Setting:
    """A setting of the plan's `with`. Its type is that of its default."""

    default: object
    doc: str = ""


def _json_type(value: object) -> str | None:
    return _JSON_TYPES.get(type(value))


def _type_problem(name: str, setting: Setting, value: object) -> Proto | None:
    wanted = _json_type(setting.default)
    found = _json_type(value) or "null"
    if wanted in (None, found) or (wanted == "number" and found == "integer"):
        return None
    return pb.Problem(setting=name, message=f"{name}: expected {wanted}, found {found}")


class NoTokenizer(Exception):
    """The server offers no tokenizer."""


class Draw:
    """Asks for up to `count` cases. Equal seeds must give equal cases, so take all randomness from `random`."""

    def __init__(self, draw: Proto, outgoing: SimpleQueue[Proto], incoming: Iterator[Proto]) -> None:
        self.seed: int = draw.seed
        self.count: int = draw.count
        self.random = random.Random(draw.seed)
        self._outgoing = outgoing
        self._incoming = incoming

    def tokenize(self, text: str) -> list[int]:
        return list(self._ask(pb.TokenizerQuestion(tokenize=text)).ids)

    def detokenize(self, ids: Iterable[int]) -> str:
        return str(self._ask(pb.TokenizerQuestion(detokenize=pb.Tokens(ids=ids))).text)

    def count_tokens(self, request: Proto) -> int:
        """The prompt tokens that the server will count, with its chat template and the lane's nonce."""
        return int(self._ask(pb.TokenizerQuestion(count=request)).count)

    def _ask(self, question: Proto) -> Proto:
        self._outgoing.put(pb.CasesResponse(question=question))
        reply = next(self._incoming).reply
        if reply.unavailable:
            raise NoTokenizer
        return reply


class Workload:
    """Subclass this and write `cases`. The other methods are optional, and may run on several threads at once."""

    name = ""
    version = ""
    summary = ""
    settings: ClassVar[Mapping[str, Setting]] = {}

    def validate(self, settings: Settings) -> Proto:
        """Return a Shape, or raise ValueError for settings that are wrong."""
        return pb.Shape()

    def cases(self, settings: Settings, draw: Draw) -> Iterable[Proto]:
        raise NotImplementedError

    def check(self, settings: Settings, exchange: Proto) -> Proto | None:
        """Return a Grade for an answer."""
        return None

    def next(self, settings: Settings, exchange: Proto) -> Proto | None:
        """Return the whole next Request of a conversation, or None to end it."""
        return None


def user(content: str) -> Proto:
    return pb.Message(role="user", content=content)


def answer_text(exchange: Proto) -> str:
    return bytes(exchange.answer.text).decode(errors="replace")


def continued(exchange: Proto, *messages: Proto) -> Proto:
    """The exchange's request, with its answer and further messages added."""
    last = exchange.request
    answer = pb.Message(role="assistant", content=answer_text(exchange), tool_calls=exchange.answer.tool_calls)
    history = [user(last.prompt)] if last.prompt else list(last.messages)
    return pb.Request(
        messages=[*history, answer, *messages],
        body_json=last.body_json,
        max_tokens=last.max_tokens,
        ignore_eos=last.ignore_eos,
        headers=last.headers,
        preferred_model=last.preferred_model,
        no_template=last.no_template,
    )


def after(seconds: float, request: Proto) -> Proto:
    """The request, with a think time. That is in no latency, and the agent does the waiting."""
    request.delay_us = round(seconds * 1e6)
    return request


def start(request: Proto | None, *sub_sessions: Proto) -> Proto | None:
    """The request, which now starts these Cases and waits for those not in the `background`.

    With None for the request, the conversation ends after them.
    """
    if not sub_sessions:
        return request
    if request is None:
        request = pb.Request()
    request.sub_sessions.extend(sub_sessions)
    return request


class _Service:
    def __init__(self, workload: Workload) -> None:
        self.workload = workload

    def settings(self, request: Proto) -> Settings:
        defaults = {name: setting.default for name, setting in self.workload.settings.items()}
        return {**defaults, **json.loads(request.settings_json or "{}")}

    def describe(self, _request: Proto, _context: grpc.ServicerContext) -> Proto:
        workload = self.workload
        description = pb.Description(
            name=workload.name,
            version=workload.version,
            summary=workload.summary,
            checks=type(workload).check is not Workload.check,
        )
        for name, setting in workload.settings.items():
            description.settings.add(
                name=name, type=_json_type(setting.default), default_json=json.dumps(setting.default), doc=setting.doc
            )
        return pb.DescribeResponse(description=description)

    def validate(self, request: Proto, _context: grpc.ServicerContext) -> Proto:
        return pb.ValidateResponse(shape=self.shape(self.settings(request)))

    def shape(self, settings: Settings) -> Proto:
        checked = (_type_problem(name, setting, settings[name]) for name, setting in self.workload.settings.items())
        problems = [problem for problem in checked if problem is not None]
        if problems:
            return pb.Shape(problems=problems)
        try:
            return self.workload.validate(settings)
        except ValueError as wrong:
            return pb.Shape(problems=[pb.Problem(message=str(wrong))])

    def cases(self, incoming: Iterator[Proto], _context: grpc.ServicerContext) -> Iterator[Proto]:
        first = next(incoming)
        outgoing: SimpleQueue[Proto] = SimpleQueue()
        draw = Draw(first.draw, outgoing, incoming)

        # The workload gets a thread, so that it can wait for the tokenizer in the middle of making a case.
        def produce() -> None:
            try:
                for case in islice(self.workload.cases(self.settings(first), draw), draw.count):
                    outgoing.put(pb.CasesResponse(case=case))
                outgoing.put(None)
            except Exception as failure:
                traceback.print_exc()
                outgoing.put(failure)

        Thread(target=produce, daemon=True).start()
        while (item := outgoing.get()) is not None:
            if isinstance(item, Exception):
                raise item
            yield item

    def check(self, request: Proto, _context: grpc.ServicerContext) -> Proto:
        return pb.CheckResponse(grade=self.workload.check(self.settings(request), request.exchange))

    def next(self, request: Proto, _context: grpc.ServicerContext) -> Proto:
        return pb.NextResponse(request=self.workload.next(self.settings(request), request.exchange))


def _rpc_handler(service: _Service) -> grpc.GenericRpcHandler:
    handlers = {}
    for method in _file.services_by_name["WorkloadService"].methods:
        kind = grpc.stream_stream_rpc_method_handler if method.name == "Cases" else grpc.unary_unary_rpc_method_handler
        handlers[method.name] = kind(
            getattr(service, method.name.lower()),
            _classes[method.input_type.name].FromString,
            _classes[method.output_type.name].SerializeToString,
        )
    return grpc.method_handlers_generic_handler("workload.v1.WorkloadService", handlers)


def serve(workload: Workload) -> None:
    """Run the plugin. Until this is called, standard output belongs to the protocol."""
    if os.environ.get("ORCHESTRATOR_PLUGIN") != "workload":
        sys.exit("This is a workload plugin. Name it in a plan, and try it with: orchestrator workloads PLAN")
    logging.basicConfig()
    options = [
        ("grpc.max_receive_message_length", 64 << 20),
        ("grpc.server.max_pending_requests", _MAX_CALLS),
        ("grpc.server.max_pending_requests_hard_limit", _MAX_CALLS),
    ]
    server = grpc.server(ThreadPoolExecutor(_MAX_CALLS), options=options)
    server.add_generic_rpc_handlers([_rpc_handler(_Service(workload))])
    socket = os.path.join(os.environ["PLUGIN_UNIX_SOCKET_DIR"], "plugin")
    server.add_insecure_port(f"unix:{socket}")
    server.start()
    print(f"1|1|unix|{socket}|grpc", flush=True)
    sys.stdout = sys.stderr
    server.wait_for_termination()
