"""Writes sessions in the shapes that Claude Code and Codex keep, each with one missed skill."""

import json
import random
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from typing import Any

Line = dict[str, Any]

SKILLS = {
    f"task-{n}": f"Does task {n} of the release. Use when the user asks for step {n}."
    for n in range(40)
}
MISSED = "task-7"
REQUEST = "Do step 7 of the release"
CALLS_PER_TURN = 8


def output(chance: random.Random) -> str:
    """Source code, with its quotes and line ends. Most results are short."""
    lines = min(400, int(chance.lognormvariate(3, 1)) + 1)
    return "".join(
        f'{n}\t    let value_{chance.randrange(9999)} = read("größe", &options)?;\n'
        for n in range(lines)
    )


def claude_code(chance: random.Random) -> Iterator[list[Line]]:
    """A turn at a time."""
    session, parent = str(uuid.UUID(int=chance.getrandbits(128))), None

    def line(kind: str, **fields: Any) -> Line:
        nonlocal parent
        own = str(uuid.UUID(int=chance.getrandbits(128)))
        head = {"parentUuid": parent, "isSidechain": False, "type": kind, "uuid": own}
        parent = own
        tail = {"cwd": "/shop", "sessionId": session, "version": "2.1.358"}
        return head | fields | tail

    def user(content: Any, **fields: Any) -> Line:
        return line("user", message={"role": "user", "content": content}, **fields)

    def reply(block: Line) -> Line:
        usage = {"input_tokens": 9, "cache_read_input_tokens": 80, "output_tokens": 20}
        head = {"id": f"msg_{chance.getrandbits(64)}", "role": "assistant"}
        message = head | {"model": "m", "content": [block], "usage": usage}
        return line("assistant", message=message)

    done = {"type": "text", "text": "Done."}
    listing = "\n".join(f"- {name}: {about}" for name, about in SKILLS.items())
    yield [
        user(REQUEST),
        line("attachment", attachment={"type": "skill_listing", "content": listing}),
        reply(done),
        user(
            f"<command-message>{MISSED}</command-message>\n<command-name>/{MISSED}</command-name>"
        ),
        user("Base directory for this skill: /shop", isMeta=True),
        reply(done),
    ]
    for turn in count():
        lines = [user(f"Look at module {turn}")]
        for step in range(CALLS_PER_TURN):
            call, text = f"toolu_{turn}_{step}", output(chance)
            use = {"type": "tool_use", "id": call, "name": "Read"}
            lines.append(reply(use | {"input": {"file_path": f"src/{call}.rs"}}))
            result = {"type": "tool_result", "tool_use_id": call, "content": text}
            lines.append(user([result], toolUseResult={"file": {"content": text}}))
        yield [*lines, reply(done)]


def codex(chance: random.Random) -> Iterator[list[Line]]:
    """A turn at a time."""

    def item(kind: str, **fields: Any) -> Line:
        return {"type": "response_item", "payload": {"type": kind} | fields}

    def said(role: str, text: str) -> Line:
        return item("message", role=role, content=[{"type": "text", "text": text}])

    listing = "".join(
        f"- {name}: {about} (file: r1/{name}/SKILL.md)\n"
        for name, about in SKILLS.items()
    )
    start = {"id": str(uuid.UUID(int=chance.getrandbits(128))), "cwd": "/shop"}
    yield [
        {"type": "session_meta", "payload": start},
        {"type": "turn_context", "payload": {"model": "m"}},
        said("developer", f"<skills_instructions>\n{listing}</skills_instructions>"),
        said("user", REQUEST),
        said("assistant", "Done."),
        said("user", f"${MISSED}"),
        said("user", f"<skill>\n<name>{MISSED}</name>\n</skill>"),
        said("assistant", "Done."),
    ]
    for turn in count():
        lines = [said("user", f"Look at module {turn}")]
        for step in range(CALLS_PER_TURN):
            call, text = f"call_{turn}_{step}", output(chance)
            command = json.dumps({"cmd": f"cat src/{call}.rs"})
            ran = {"status": "completed", "aggregated_output": text}
            event = {"type": "item_completed", "item": ran}
            lines += [
                item("function_call", call_id=call, name="exec", arguments=command),
                {"type": "event_msg", "payload": event},
                item("function_call_output", call_id=call, output=text),
            ]
        yield [*lines, said("assistant", "Done.")]


def write(path: Path, size: float, seed: int) -> Path:
    """Every fourth seed gives Codex's. No compaction shortens the history."""
    path.parent.mkdir(parents=True, exist_ok=True)
    host = codex if seed % 4 == 3 else claude_code
    time = datetime(2030, 6, 3, tzinfo=UTC)
    with path.open("wb") as file:
        for turn in host(random.Random(seed)):
            for line in turn:
                time += timedelta(seconds=1)
                line["timestamp"] = time.isoformat()
                text = json.dumps(line, ensure_ascii=False, separators=(",", ":"))
                file.write(f"{text}\n".encode())
            if file.tell() >= size:
                break
    return path
