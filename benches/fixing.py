"""Measures `fix` on a real model. It prints one JSON line for each library.

A library is a folder with tools.json, cases.jsonl for `fix`, and unseen.jsonl, which is scored once
before and once after. The edits are saved if `fix` proposes any, as a user may do with `--apply`.
"""

import argparse
import json
import os
import shutil
import subprocess
import threading
import urllib.request
from collections import Counter
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

LONGEST_WAIT = 3 * 3600
# In tokens: a short sentence and a call. Replies that call nothing would take most of the time.
LONGEST_PICK = 32
Json = dict[str, Any]


def with_short_picks(base_url: str) -> str:
    """Starts a relay that cuts a reply to a case short, and later if it has begun a call. Gives its URL."""

    class Relay(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            limit = {"max_tokens": LONGEST_PICK} if "tools" in body else {}
            kind, reply = complete(base_url, body | limit)
            if limit and b'"length"' in reply and b"tool_call" in reply:
                longer = body | {"max_tokens": 3 * LONGEST_PICK}
                kind, reply = complete(base_url, longer)
            self.send_response_only(200)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(reply)

    # A port of its own keeps the cached replies valid for a run that is started again.
    server = ThreadingHTTPServer(("127.0.0.1", 18_390), Relay)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/v1"


def complete(base_url: str, body: Json) -> tuple[str, bytes]:
    request = urllib.request.Request(
        f"{base_url}/chat/completions",
        json.dumps(body).encode(),
        {"Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request, timeout=LONGEST_WAIT) as reply:
        return reply.headers["Content-Type"], reply.read()


@dataclass
class Rig:
    skilldeck: Path
    base_url: str
    model: str
    work: Path

    def run(self, *words: str | Path) -> Any:
        """The date is fixed, since the system prompt holds it."""
        settings = self.work / "skilldeck.toml"
        settings.write_text("model_timeout_seconds = 900\n")
        command = [self.skilldeck, *words, "--json", "--config", settings]
        command += ["--data-dir", self.work / "data", "--now", "2030-06-03T09:00"]
        command += ["--base-url", self.base_url, "--model", self.model]
        done = subprocess.run(
            command,
            stdout=subprocess.PIPE,
            env={**os.environ, "XDG_CACHE_HOME": str(self.work / "cache")},
            timeout=LONGEST_WAIT,
            check=False,
        )
        return json.loads(done.stdout)

    def wrong_picks(self, cases: Path, tools: Path) -> Json:
        """A reply that is cut off in a call is an error, and counts as wrong. No other error may."""
        results = self.run("eval", cases, "--skills", tools)["cases"]
        errors = [r["detail"] for r in results if r["outcome"] == "error"]
        assert all("length limit" in error for error in errors), errors
        wrong = [result for result in results if result["outcome"] != "pass"]
        in_words = sum(not result["called"] for result in wrong)
        return {"wrong": len(wrong), "in_words": in_words, "of": len(results)}


def first_of_each(cases: Path, count: int) -> str:
    """The first cases for each tool, and for none."""
    seen: Counter[str] = Counter()
    kept = []
    for line in cases.read_text().splitlines():
        label = str(json.loads(line)["expect"])
        seen[label] += 1
        if seen[label] <= count:
            kept.append(line + "\n")
    return "".join(kept)


def measure(rig: Rig, library: Path, sample: int, budget: int) -> Json:
    tools, cases = rig.work / f"{library.name}.json", rig.work / f"{library.name}.jsonl"
    shutil.copyfile(library / "tools.json", tools)
    cases.write_text(first_of_each(library / "cases.jsonl", sample))
    before = rig.wrong_picks(library / "unseen.jsonl", tools)
    fix = rig.run("fix", "--cases", cases, "--skills", tools, f"--budget={budget}")
    (rig.work / f"{library.name}.fix.json").write_text(json.dumps(fix))
    assert fix["error"] is None, fix["error"]
    if fix["proposal"]:
        rig.run("fix", "--apply", fix["proposal"])
    held_out = fix["held_out"]
    return {
        "before": before,
        "after": rig.wrong_picks(library / "unseen.jsonl", tools),
        "verdict": fix["verdict"],
        "held_out": {
            key: held_out[key] for key in ("before", "after", "total", "p_value")
        },
        "requests": fix["requests"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", nargs="+", type=Path)
    built = Path(__file__).parent.parent / "target/release/skilldeck"
    parser.add_argument("--skilldeck", type=Path, default=built)
    parser.add_argument("--base-url", required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--sample", type=int, default=8, help="cases for each tool")
    parser.add_argument("--budget", type=int, default=170, help="requests for `fix`")
    given = parser.parse_args()
    relay = with_short_picks(given.base_url)
    rig = Rig(given.skilldeck, relay, given.model, given.work.absolute())
    rig.work.mkdir(parents=True, exist_ok=True)
    for library in given.libraries:
        found = measure(rig, library, given.sample, given.budget)
        print(json.dumps({library.name: found}), flush=True)


if __name__ == "__main__":
    main()
