"""Keeps a note on a merge request: gitlab.py begin|finish PLAN RESULTS. gitlab-ci.yml calls it."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from comment import API, API_FAILURES, RUNNING, Comment, Run, publish, read_outcome


@dataclass(frozen=True)
class MergeRequest:
    api: API
    notes: str

    def me(self) -> str:
        return str(self.api.call("GET", "/user")["username"])

    def comments(self) -> Iterator[Comment]:
        for note in self.api.each(self.notes):
            yield Comment(note["id"], note["author"]["username"], note["body"])

    def add(self, body: str) -> None:
        self.api.call("POST", self.notes, without_quick_actions(body))

    def edit(self, id: int, body: str) -> None:
        self.api.call("PUT", f"{self.notes}/{id}", without_quick_actions(body))


def without_quick_actions(body: str) -> str:
    """GitLab obeys a line such as /merge, and an arm's name can start a line."""
    return re.sub(r"(?m)^/", r"\\/", body)


def main(step: str, plan: str, results: str) -> None:
    env = os.environ
    if "CI_MERGE_REQUEST_IID" not in env:
        return
    token = env.get("BENCHMARK_NOTE_TOKEN")
    if not token:
        print("warning: no note is written without BENCHMARK_NOTE_TOKEN", file=sys.stderr)
        return
    notes = f"/projects/{env['CI_MERGE_REQUEST_PROJECT_ID']}/merge_requests/{env['CI_MERGE_REQUEST_IID']}/notes"
    # In a pipeline of merged results, CI_COMMIT_SHA is a commit that the merge request's page does not show.
    commit = env.get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or env["CI_COMMIT_SHA"]
    # The jobs of a matrix have different names.
    run = Run(plan, env["CI_JOB_NAME"], commit, int(env["CI_PIPELINE_ID"]), env["CI_JOB_URL"])
    finished = step == "finish"
    markdown = read_outcome(results, env["CI_JOB_STATUS"] == "success").markdown if finished else RUNNING
    try:
        publish(MergeRequest(API(env["CI_API_V4_URL"], token), notes), run, markdown, create=finished)
    except API_FAILURES as failure:
        print(f"warning: the note was not written ({failure}); its token needs the scope api", file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
