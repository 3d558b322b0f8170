"""The steps of action.yml: github.py begin|submit|finish. Each reads its inputs from INPUT_ variables."""

from __future__ import annotations

import json
import os
import shlex
import sys
import tempfile
import urllib.error
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from comment import API, API_FAILURES, ERROR, NO_RESULT, RUNNING, Comment, Run, publish, read_outcome


@dataclass(frozen=True)
class PullRequest:
    api: API
    issues: str
    number: int
    bot: str

    def me(self) -> str:
        try:
            return str(self.api.call("GET", "/user")["login"])
        except urllib.error.HTTPError as refusal:
            # An app's token, as a workflow's own is, may not ask who it is.
            if refusal.code not in (403, 404):
                raise
            return self.bot

    def comments(self) -> Iterator[Comment]:
        for comment in self.api.each(f"{self.issues}/{self.number}/comments"):
            # A deleted account leaves comments without a user.
            yield Comment(comment["id"], (comment["user"] or {}).get("login", ""), comment["body"] or "")

    def add(self, body: str) -> None:
        self.api.call("POST", f"{self.issues}/{self.number}/comments", body)

    def edit(self, id: int, body: str) -> None:
        self.api.call("PATCH", f"{self.issues}/comments/{id}", body)


def given(name: str) -> str:
    return os.environ["INPUT_" + name.upper().replace("-", "_")].strip()


def switch(name: str) -> bool:
    value = given(name).lower()
    if value not in ("true", "false"):
        fail(f"the input {name} must be true or false")
    return value == "true"


def annotate(level: str, message: str) -> None:
    escaped = message.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
    print(f"::{level} title=orchestrator::{escaped}", flush=True)


def fail(message: str) -> NoReturn:
    annotate("error", message)
    sys.exit(2)


def append(file_variable: str, text: str) -> None:
    with open(os.environ[file_variable], "a", encoding="utf-8") as file:
        file.write(text)


def this_run() -> tuple[Run, int | None]:
    """The run, and the number of its pull request if it has one."""
    env = os.environ
    pull_request = json.loads(Path(env["GITHUB_EVENT_PATH"]).read_bytes()).get("pull_request")
    # GITHUB_SHA is then a merge commit, which the pull request's page does not show.
    commit = pull_request["head"]["sha"] if pull_request else env["GITHUB_SHA"]
    url = f"{env['GITHUB_SERVER_URL']}/{env['GITHUB_REPOSITORY']}/actions/runs/{env['GITHUB_RUN_ID']}"
    run = Run(given("plan"), given("comment-key"), commit, int(env["GITHUB_RUN_ID"]), url)
    return run, pull_request["number"] if pull_request else None


def comment(markdown: str, *, create: bool) -> None:
    """A comment that cannot be written changes neither the job's result nor its summary."""
    run, number = this_run()
    if not switch("comment") or number is None:
        return
    api = API(os.environ["GITHUB_API_URL"], given("github-token"))
    thread = PullRequest(api, f"/repos/{os.environ['GITHUB_REPOSITORY']}/issues", number, given("bot"))
    try:
        publish(thread, run, markdown, create=create)
    except API_FAILURES as failure:
        annotate(
            "warning",
            f"The comment was not written ({failure}); the job summary has the result. "
            "The token needs `pull-requests: write`, which a pull request from a fork does not get.",
        )


def begin() -> None:
    # A new folder, so that nothing of an earlier run can be taken for this one's result.
    results = tempfile.mkdtemp(prefix="orchestrator-results-", dir=os.environ["RUNNER_TEMP"])
    append("GITHUB_OUTPUT", f"results={results}\n")
    # Done first, since a runner that dies runs no later step.
    comment(RUNNING, create=False)


def submit() -> None:
    if not given("plan"):
        fail("the input plan is required")
    try:
        flags = shlex.split(given("args"))
    except ValueError as wrong:
        fail(f"the input args: {wrong}")
    for flag, name in (("--set", "set"), ("--label", "labels")):
        flags += [f"{flag}={line.strip()}" for line in given(name).split("\n") if line.strip()]
    if switch("allow-inconclusive"):
        flags.append("--allow-inconclusive")
    # Servers inherit the environment.
    env = {name: value for name, value in os.environ.items() if not name.startswith("INPUT_")}
    for name in ("controller", "token"):
        if given(name):
            env["ORCHESTRATOR_" + name.upper()] = given(name)
    binary = given("binary") or "orchestrator"
    try:
        os.execvpe(binary, [binary, "submit", *flags, f"--out={given('results')}", "--", given("plan")], env)
    except OSError as failure:
        fail(f"cannot run {binary}: {failure.strerror}")


def finish() -> None:
    step = given("outcome")
    outcome = read_outcome(given("results"), step == "success") if step in ("success", "failure") else NO_RESULT
    recommended = json.dumps(outcome.recommended)
    append("GITHUB_OUTPUT", f"verdict={outcome.verdict}\nid={outcome.id}\nrecommended={recommended}\n")
    append("GITHUB_STEP_SUMMARY", this_run()[0].signed(outcome.markdown))
    comment(outcome.markdown, create=True)
    if outcome.verdict == ERROR:
        fail("The benchmark gave no result.")
    if step == "failure":
        annotate("error", f"The verdict is {outcome.verdict}; see the job summary.")


if __name__ == "__main__":
    {"begin": begin, "submit": submit, "finish": finish}[sys.argv[1]]()
