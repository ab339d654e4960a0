"""Real agents finish a turn through `watch`.

They call their makers when they can, so each runs in a network namespace that has only
loopback, with a fresh home, an empty environment and a made-up key. opencode is
large and slow, and runs only where SKILLDECK_NODE_MODULES has it.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import NODE_MODULES, node_tool

HERE = Path(__file__).parent / "watched"
UPSTREAM, KEY = "http://127.0.0.1:21001", "made-up-key-000"
QUESTION = "How do I brew green tea?"
SKILL = "---\nname: {}\ndescription: {}\n---\nTwo minutes.\n"
ABOUT_TEA = "Gives steeping times for teas. Use when the user asks how to brew tea."


def watch(deck, *arguments, **variables):
    """The requests of the one conversation that the agent had."""
    for root in (".claude", ".agents"):
        deck.write(
            f"{root}/skills/brew-tea/SKILL.md", SKILL.format("brew-tea", ABOUT_TEA)
        )
    subprocess.run(["git", "init", "--quiet", deck.folder], check=True)
    (deck.folder / "home").mkdir(exist_ok=True)
    tools = [Path(found).parent for found in map(shutil.which, ("node", "rg")) if found]
    path = os.pathsep.join(map(str, [*tools, "/usr/bin", "/bin"]))
    variables |= {"HOME": deck.folder / "home", "PATH": path}
    isolate = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    isolate += ["env", "-i", *(f"{name}={value}" for name, value in variables.items())]
    provider = [sys.executable, "-B", str(HERE / "provider.py")]
    said = deck.spawn(*isolate, *provider, *deck.command, "watch", *arguments)
    assert "ok" in said.stdout
    [trace] = deck.data.glob("traces/*.jsonl")
    assert KEY not in trace.read_text()
    return picks(deck, trace)


def picks(deck, recording):
    requests = json.loads(deck.run("trace", "picks", str(recording), "--json"))[
        "requests"
    ]
    assert [QUESTION in request["query"] for request in requests] == [True, True]
    assert requests[1]["answered"] and requests[1]["picked"] == []
    [pick] = requests[0]["picked"]
    [offer] = [item for item in requests[0]["offered"] if item["name"] == pick["name"]]
    assert pick["problems"] == []
    return pick["name"], pick["kind"], offer["description"]


def optional(name):
    if not (NODE_MODULES / ".bin" / name).is_file():
        pytest.skip(f"{name} is not installed")
    return node_tool(name)


@pytest.mark.parametrize(
    "framework", ["openai-agents", "langgraph-openai", "langgraph-anthropic"]
)
def test_a_python_agent_goes_where_it_would_have_gone(deck, framework):
    command = ["--", sys.executable, "-B", str(HERE / "tea.py"), framework]
    assert watch(
        deck,
        *command,
        OPENAI_BASE_URL=f"{UPSTREAM}/v1",
        ANTHROPIC_BASE_URL=UPSTREAM,
        OPENAI_API_KEY=KEY,
        ANTHROPIC_API_KEY=KEY,
        OPENAI_AGENTS_DISABLE_TRACING=1,
    ) == ("brew_tea", "tool", "Gives steeping times for teas.")


def codexs_transcript(deck):
    [transcript] = deck.folder.glob("home/.codex/sessions/**/*.jsonl")
    return picks(deck, transcript)


def test_codex_falls_back_from_its_websocket_and_sends_no_description(deck):
    command = ["--upstream", UPSTREAM, "--", node_tool("codex"), "exec", QUESTION]
    found = watch(deck, *command, CODEX_API_KEY=KEY)
    assert found == codexs_transcript(deck) == ("brew-tea", "skill", None)


def test_codex_keeps_the_provider_in_its_own_settings(deck):
    settings = 'model_provider = "mine"\n[model_providers.mine]\nname = "mine"\n'
    settings += (
        f'base_url = "{UPSTREAM}/v1"\nenv_key = "MY_KEY"\nwire_api = "responses"\n'
    )
    deck.write("home/.codex/config.toml", settings)
    command = ["--", node_tool("codex"), "exec", "-m", "gpt-5.5", QUESTION]
    found = watch(deck, *command, "--disable", "omit_skill_descriptions", MY_KEY=KEY)
    assert found == codexs_transcript(deck) == ("brew-tea", "skill", ABOUT_TEA)


@pytest.mark.parametrize("place", ["environment", "settings"])
def test_claude_code(deck, place):
    address = {"ANTHROPIC_BASE_URL": UPSTREAM}
    if place == "settings":
        deck.write("home/.claude/settings.json", json.dumps({"env": address}))
    command = ["--", node_tool("claude"), "-p", QUESTION, "--allowedTools", "Skill"]
    variables = address if place == "environment" else {}
    found = watch(deck, *command, ANTHROPIC_API_KEY=KEY, **variables)
    [transcript] = deck.folder.glob("home/.claude/projects/*/*.jsonl")
    assert found == picks(deck, transcript) == ("brew-tea", "skill", ABOUT_TEA)


def test_opencode(deck):
    options = {"baseURL": "{env:OPENAI_BASE_URL}", "apiKey": KEY}
    mock = {"npm": "@ai-sdk/openai-compatible", "options": options}
    mock["models"] = {"m": {"tool_call": True}}
    deck.write("opencode.json", json.dumps({"provider": {"mock": mock}}))
    command = ["--", optional("opencode"), "run", "-m", "mock/m", QUESTION]
    found = watch(
        deck, "--upstream", UPSTREAM, *command, OPENCODE_DISABLE_MODELS_FETCH=1
    )
    assert found == ("brew-tea", "skill", ABOUT_TEA)
