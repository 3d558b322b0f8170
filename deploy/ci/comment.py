"""Keeps one comment for a plan on a pull request or a merge request. It needs only Python's standard library."""

from __future__ import annotations

import hashlib
import html
import json
import re
import time
import urllib.error
import urllib.request
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from typing import Any, Protocol

ERROR = "error"
# All that a call of the API raises when the server refuses, is away, or answers with something unexpected.
API_FAILURES = (OSError, HTTPException, ValueError, LookupError, TypeError)

_TIMEOUT_SECONDS = 30
_PAUSES_SECONDS = (1, 4)


@dataclass(frozen=True)
class Outcome:
    """What a run came to. Its verdict is ERROR if it has no result."""

    verdict: str
    markdown: str
    id: str = ""
    recommended: bool = False


RUNNING = "**Benchmark running.** The last result no longer applies."
NO_RESULT = Outcome(ERROR, "**The benchmark gave no result.** It failed or was cancelled; the job's log says why.")


def read_outcome(results: str, succeeded: bool) -> Outcome:
    """Read the folder of `submit --out`. A command that failed has not passed, whatever it wrote first."""
    try:
        analysis = json.loads(Path(results, "analysis.json").read_bytes())
        summary = Path(results, "summary.md").read_text(encoding="utf-8")
    except FileNotFoundError:
        return NO_RESULT
    if analysis["state"] != "finished" or (analysis["verdict"] in ("pass", "none") and not succeeded):
        return NO_RESULT
    return Outcome(analysis["verdict"], summary.strip(), analysis["id"], analysis["recommend_candidate"])


@dataclass(frozen=True)
class Run:
    """One job's run of a plan."""

    plan: str
    key: str
    commit: str
    number: int
    """Later pushes have higher ones."""
    url: str

    def marker(self) -> str:
        """The start of the plan's comment. It is a hash, so that no name can end the HTML comment early."""
        name = json.dumps([Path(self.plan).as_posix(), self.key])
        return f"<!-- orchestrator {hashlib.sha256(name.encode()).hexdigest()[:16]} run "

    def signed(self, markdown: str) -> str:
        name = " ".join(f"{self.plan} {self.key}".split())
        # Markdown still applies inside an HTML tag, but not to a character reference.
        escaped = re.sub(r"[\\`*_\[\]~|$@]", lambda found: f"&#{ord(found[0])};", html.escape(name))
        return f"{markdown}\n\n<code>{escaped}</code> at {self.commit} · [job]({self.url})\n"


@dataclass(frozen=True)
class Comment:
    id: int
    author: str
    body: str


class Thread(Protocol):
    """The comments of one pull request."""

    def me(self) -> str: ...
    def comments(self) -> Iterable[Comment]: ...
    def add(self, body: str) -> None: ...
    def edit(self, id: int, body: str) -> None: ...


def publish(thread: Thread, run: Run, markdown: str, *, create: bool) -> None:
    """Rewrite the plan's comment, unless a later run has written it."""
    marker = run.marker()
    body = f"{marker}{run.number} -->\n{run.signed(markdown)}"
    me = thread.me()
    found = False
    # Two runs that ended together may each have added one, and neither may go stale.
    for comment in list(thread.comments()):
        written = re.match(re.escape(marker) + r"(\d+) -->", comment.body)
        if written and comment.author == me:
            found = True
            if int(written[1]) <= run.number:
                thread.edit(comment.id, body)
    if create and not found:
        thread.add(body)


@dataclass(frozen=True)
class API:
    """GitHub's or GitLab's, which take a token and give pages in the same way."""

    url: str
    token: str

    def call(self, method: str, path: str, body: str | None = None) -> Any:  # noqa: ANN401
        return self._retry(method, self.url + path, body)[0]

    def each(self, path: str) -> Iterator[Any]:
        url = f"{self.url}{path}?per_page=100"
        while url:
            page, links = self._retry("GET", url, None)
            yield from page
            following = re.search(r'<([^>]+)>; rel="next"', links)
            url = following[1] if following else ""

    def _retry(self, method: str, url: str, body: str | None) -> tuple[Any, str]:
        # A POST that failed may still have added its comment.
        for pause in () if method == "POST" else _PAUSES_SECONDS:
            try:
                return self._send(method, url, body)
            except API_FAILURES as failure:
                if isinstance(failure, urllib.error.HTTPError) and failure.code < 500:
                    raise
            time.sleep(pause)
        return self._send(method, url, body)

    def _send(self, method: str, url: str, body: str | None) -> tuple[Any, str]:
        content = None if body is None else json.dumps({"body": body}).encode()
        request = urllib.request.Request(url, content, {"Content-Type": "application/json"}, method=method)
        request.add_unredirected_header("Authorization", f"Bearer {self.token.strip()}")
        with urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
            return json.load(response), response.headers.get("Link", "")
