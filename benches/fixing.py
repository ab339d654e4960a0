"""Measures `why`, `cases write`, `fix` and `skills examples` on a real model, and GEPA beside `fix`.

Prints one JSON line for each part. Give it an empty --work folder. `gepa-NAME` needs
`pip install gepa`, and the folder in which the part NAME ran.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
LIBRARIES = {
    "support": (HERE.parent / "examples/support", "tools.json", []),
    "bank": (HERE / "libraries/bank", "tools.json", []),
    "writing": (HERE / "libraries/writing", ".", ["--offer", "catalog"]),
    "hosting": (HERE / "libraries/hosting", "tools.json", []),
}
LONGEST_WAIT = 3 * 3600
# In tokens: a short sentence and a call. Replies that call nothing would take most of the time.
LONGEST_PICK = 40
Json = dict[str, Any]


def with_short_picks(base_url: str) -> str:
    """Starts a relay that cuts a reply to a case short, and later if it has begun a call. Gives its URL."""

    class Relay(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            limit = {"max_tokens": LONGEST_PICK} if "tools" in body else {}
            kind, reply = complete(base_url, body | limit)
            if limit and b'"length"' in reply and b"tool_call" in reply:
                kind, reply = complete(
                    base_url, body | {"max_tokens": 2 * LONGEST_PICK}
                )
            self.send_response_only(200)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(reply)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Relay)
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

    def run(self, *words: str | Path, data: str = "data") -> Any:
        """The date is fixed, since the system prompt holds it."""
        command = [self.skilldeck, *words, "--json", "--data-dir", self.work / data]
        command += [
            "--base-url",
            self.base_url,
            "--model",
            self.model,
            "--now",
            "2030-06-03T09:00",
        ]
        environment = {**os.environ, "XDG_CACHE_HOME": str(self.work / "cache")}
        done = subprocess.run(
            command,
            stdout=subprocess.PIPE,
            env=environment,
            timeout=LONGEST_WAIT,
            check=False,
        )
        return json.loads(done.stdout)

    def wrong_picks(self, cases: Path, *flags: str | Path) -> int:
        """A reply that is cut off in a call is an error, and counts as wrong. No other error may."""
        results = self.run("eval", cases, *flags)["cases"]
        errors = [r["detail"] for r in results if r["outcome"] == "error"]
        assert all("length limit" in error for error in errors), errors
        return sum(result["outcome"] != "pass" for result in results)

    def write(self, prompt: Any) -> str:
        body = {"model": self.model, "messages": [{"role": "user", "content": prompt}]}
        _, reply = complete(self.base_url, body)
        return str(json.loads(reply)["choices"][0]["message"]["content"])


def read_lines(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def minutes_since(start: float) -> float:
    return round((time.monotonic() - start) / 60, 1)


def mend(rig: Rig, name: str) -> Json:
    source, entry, offer = LIBRARIES[name]
    folder = Path(shutil.copytree(source, rig.work / name))
    unseen, cases = source / "unseen.jsonl", rig.work / f"{name}.jsonl"
    flags = ["--skills", str(folder / entry), *offer]
    before = rig.wrong_picks(unseen, *flags)
    start = time.monotonic()
    drafts = rig.run("cases", "write", "--out", cases, *flags)
    fix = rig.run("fix", "--cases", cases, "--write", *flags)
    minutes = minutes_since(start)
    (rig.work / f"{name}.fix.json").write_text(json.dumps(fix))
    assert fix["error"] is None, fix["error"]
    return {
        "unseen": len(read_lines(unseen)),
        "wrong_before": before,
        "wrong_after": rig.wrong_picks(unseen, *flags),
        "verdict": fix["verdict"],
        "held_out": [fix["held_out"][key] for key in ("before", "after", "total")],
        "requests": [drafts["requests"], fix["requests"]],
        "minutes": minutes,
    }


class Descriptions:
    """GEPA's adapter: a candidate is a description for each tool, and `eval` scores it."""

    propose_new_texts = None

    def __init__(self, rig: Rig, tools: Path) -> None:
        self.rig = rig
        self.tools: list[Json] = json.loads(tools.read_text())
        self.requests = 0

    def flags(self, candidate: Mapping[str, str]) -> list[str | Path]:
        path = self.rig.work / "gepa-tools.json"
        path.write_text(
            json.dumps([t | {"description": candidate[t["name"]]} for t in self.tools])
        )
        return ["--skills", path]

    def evaluate(
        self,
        batch: Sequence[Json],
        candidate: Mapping[str, str],
        capture_traces: bool = False,
    ) -> Any:
        from gepa import EvaluationBatch  # type: ignore

        cases = self.rig.work / "gepa-batch.jsonl"
        cases.write_text("".join(json.dumps(case) + "\n" for case in batch))
        results = self.rig.run("eval", cases, *self.flags(candidate))["cases"]
        self.requests += sum(not result["cached"] for result in results)
        scores = [float(result["outcome"] == "pass") for result in results]
        return EvaluationBatch(results, scores, results if capture_traces else None)

    def make_reflective_dataset(
        self, _candidate: Mapping[str, str], batch: Any, names: Sequence[str]
    ) -> dict[str, list[Json]]:
        def record(result: Json, name: str) -> Json:
            wanted = ", ".join(result["expect"]) or "no tool"
            return {
                "Inputs": result["query"],
                "Generated Outputs": ", ".join(result["called"])
                or result["text"][:120],
                "Feedback": f"{result['outcome']}: this needs {wanted}. The text describes {name}.",
            }

        return {
            name: [record(result, name) for result in batch.trajectories]
            for name in names
        }

    def write(self, prompt: Any) -> str:
        self.requests += 1
        return self.rig.write(prompt)


def beside_gepa(rig: Rig, name: str) -> Json:
    """On the same split of the same drafts, until it has sent as many requests as `fix` did."""
    from gepa import optimize

    source, entry, _ = LIBRARIES[name]
    fix = json.loads((rig.work / f"{name}.fix.json").read_text())
    cases = read_lines(rig.work / f"{name}.jsonl")
    # A cache of its own, so that it pays for its first measurement, as `fix` did.
    rig = replace(rig, work=rig.work / f"gepa-{name}")
    rig.work.mkdir()
    adapter = Descriptions(rig, source / entry)
    train, held_out = (
        [case for case in cases if case["query"] in fix[part]["queries"]]
        for part in ("train", "held_out")
    )
    start = time.monotonic()
    with redirect_stdout(sys.stderr):
        result = optimize(
            {tool["name"]: tool["description"] for tool in adapter.tools},
            train,
            held_out,
            adapter=adapter,
            reflection_lm=adapter.write,
            stop_callbacks=lambda _: adapter.requests >= fix["requests"],
            run_dir=str(rig.work / "gepa"),
        )
    minutes, unseen = minutes_since(start), source / "unseen.jsonl"
    wrong = rig.wrong_picks(unseen, *adapter.flags(result.best_candidate))
    return {"wrong_after": wrong, "requests": adapter.requests, "minutes": minutes}


def planted_faults(rig: Rig) -> Json:
    found = {}
    for fault in read_lines(HERE / "libraries/faults.jsonl"):
        messages = [("system", fault["system"]), ("user", fault["query"])]
        body = {
            "model": rig.model,
            "messages": [{"role": role, "content": text} for role, text in messages],
            "tools": [
                {"type": "function", "function": tool} for tool in fault["tools"]
            ],
        }
        (rig.work / "request.json").write_text(json.dumps(body))
        flags = ["--from", str(rig.work / "request.json"), "--expect", fault["expect"]]
        if all(tool["name"] != fault["expect"] for tool in fault["tools"]):
            # A name that neither the request nor the user's skills have is taken for a slip.
            own = {"name": fault["expect"], "description": "Pays the customer back."}
            (rig.work / "own.json").write_text(json.dumps([own]))
            flags += ["--skills", str(rig.work / "own.json")]
        report = rig.run("why", *flags)
        found[fault["cause"]] = {
            "picked": report["winner"],
            "named": report["conclusion"].get("cause"),
            "requests": report["made"],
        }
    return found


def router_examples(rig: Rig, folder: Path) -> Json:
    flags = ["--skills", str(folder / "tools.json")]
    cost = rig.run("skills", "examples", *flags, data="examples")
    scoring = [
        "eval",
        str(folder / "dev.jsonl"),
        "--no-model",
        "--recall",
        "hybrid",
        *flags,
    ]
    return {"cost": cost, "summary": rig.run(*scoring, data="examples")["summary"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts",
        nargs="+",
        choices=[*LIBRARIES, "gepa-support", "gepa-bank", "why", "examples"],
    )
    parser.add_argument(
        "--skilldeck", type=Path, default=HERE.parent / "target/release/skilldeck"
    )
    parser.add_argument("--base-url", required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument(
        "--toole", type=Path, help="a folder with tools.json and dev.jsonl"
    )
    given = parser.parse_args()
    rig = Rig(
        given.skilldeck, with_short_picks(given.base_url), given.model, given.work
    )
    rig.work.mkdir(parents=True, exist_ok=True)
    for part in given.parts:
        match part:
            case "gepa-support" | "gepa-bank":
                found = beside_gepa(rig, part.removeprefix("gepa-"))
            case "why":
                found = planted_faults(rig)
            case "examples":
                found = router_examples(rig, given.toole)
            case _:
                found = mend(rig, part)
        print(json.dumps({part: found}, ensure_ascii=False), flush=True)


if __name__ == "__main__":
    main()
