"""What every part is given: the options, and a throw-away home to run programs in."""

import os
from dataclasses import dataclass
from pathlib import Path

from process import Command

REPOSITORY = Path(__file__).resolve().parent.parent
# The user's own keys, endpoints and settings must not reach anything that is measured.
PRIVATE = (
    "OPENAI_",
    "ANTHROPIC_",
    "CLAUDE_",
    "CODEX_",
    "SKILLDECK_",
    "AICHAT_",
    "PROMPTFOO_",
    "XDG_",
    "RUST_LOG",
)


@dataclass(frozen=True)
class Bench:
    folder: Path
    binary: Path
    runs: int
    corpus: Path | None
    tools: Path | None
    aichat: Path | None
    promptfoo: Path | None
    node: Path | None
    mitmdump: Path | None
    jq: Path | None
    st_python: Path
    audit_mb: int

    def command(self, *argv: str | Path, **variables: str) -> Command:
        env = {k: v for k, v in os.environ.items() if not k.startswith(PRIVATE)}
        env |= {
            "HOME": str(self.folder),
            "TERM": "xterm-256color",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }
        return Command(tuple(map(str, argv)), env | variables, self.folder)

    def skilldeck(self, *arguments: str | Path) -> Command:
        return self.command(self.binary, *arguments)

    def write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path
