"""Real agents as people use them: interactively, with a plugin and an MCP server.

Each command runs in a network namespace that has only loopback, with a fresh home, an
empty environment and a made-up key or login.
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
UPSTREAM, KEY, TOKEN = "http://127.0.0.1:21001", "made-up-key-000", "made-up-token-000"
CRANE, TEA = "How do I fold a crane", "How do I brew green tea"
PLUGINS_SKILL = "market/kitchen/skills/brew-tea"
SERVER = [str(HERE / "shop.py")]
CODEX = f"""model = "gpt-5.5"
model_provider = "mine"
notice.model_migrations."gpt-5.5" = "gpt-6-sol"
features.omit_skill_descriptions = false
mcp_servers.shop = {{ command = "python3", args = {json.dumps(SERVER)} }}
[model_providers.mine]
name = "mine"
base_url = "{UPSTREAM}/v1"
env_key = "OPENAI_API_KEY"
"""


class Project:
    """A repository in which `order-drinks` steals the questions that `brew-tea` is for."""

    def __init__(self, deck):
        self.deck, self.variables = deck, {}
        (deck.folder / "home").mkdir()
        subprocess.run(["git", "init", "--quiet", deck.folder], check=True)
        deck.write(".gitignore", "*\n")
        for root in (".claude", ".agents"):
            self.skill(f"{root}/skills/order-drinks", "Places an order for tea.")
            self.skill(f"{root}/skills/fold-crane", "Folds a paper crane.")
        for folder in (PLUGINS_SKILL, ".agents/skills/brew-tea"):
            self.skill(folder, "Gives times and temperatures.")

    def skill(self, folder, description):
        head = f"name: {Path(folder).name}\ndescription: {description}"
        self.deck.write(f"{folder}/SKILL.md", f"---\n{head}\n---\nTwo minutes.\n")

    def write(self, name, value):
        self.deck.write(name, json.dumps(value))

    def cases(self, queries, expect):
        lines = [json.dumps({"query": query, "expect": [expect]}) for query in queries]
        self.deck.write("cases.jsonl", "\n".join(lines) + "\n")

    def spawn(self, *command, status=0):
        tools = [NODE_MODULES / ".bin", Path(shutil.which("node")).parent]
        path = os.pathsep.join(map(str, [*tools, Path(sys.executable).parent, "/bin"]))
        variables = self.variables | {"HOME": self.deck.folder / "home", "PATH": path}
        variables |= {"TERM": "xterm-256color", "LANG": "C.UTF-8"}
        variables["READER_LOG"] = self.deck.folder / "provider.log"
        isolate = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
        isolate += ["env", "-i", *(f"{k}={value}" for k, value in variables.items())]
        provider = [sys.executable, "-B", str(HERE / "reader.py")]
        return self.deck.spawn(*isolate, *provider, *command, status=status)

    def run(self, *arguments, status=0):
        said = self.spawn(*self.deck.command, *arguments, "--json", status=status)
        return json.loads(said.stdout)

    def converse(self, agent, ready, *messages):
        """Returns the pick for the last message."""
        steps = list(zip([ready, "①", "②"], [*messages, "/exit"], strict=False))
        typist = [sys.executable, "-B", str(HERE / "typist.py"), json.dumps(steps)]
        self.spawn(*typist, *self.deck.command, "watch", "--", agent)
        requests = self.run("trace", "picks")["requests"]
        first = next(item for item in requests if item["query"] == messages[-1])
        return [pick["name"] for pick in first["picked"]]

    def credentials(self):
        """Those that the provider got since the last call."""
        log = self.deck.folder / "provider.log"
        found = log.read_text().splitlines() if log.exists() else []
        log.unlink(missing_ok=True)
        return set(found)

    def users_files(self):
        patterns = ["**/SKILL.md", "home/.claude/settings.json", "home/**/*.toml"]
        patterns += ["home/.claude/projects/**/*.jsonl", "home/.codex/sessions/**/*.*"]
        files = [
            file for pattern in patterns for file in self.deck.folder.glob(pattern)
        ]
        files += self.deck.folder.glob("opencode.json")
        return {
            file: file.read_bytes() for file in files if ".system" not in file.parts
        }


@pytest.fixture
def claude(deck):
    node_tool("claude")
    project = Project(deck)
    market = {"name": "m", "owner": {"name": "me"}}
    market["plugins"] = [{"name": "kitchen", "source": "./kitchen"}]
    project.write("market/.claude-plugin/marketplace.json", market)
    project.write("market/kitchen/.claude-plugin/plugin.json", {"name": "kitchen"})
    shop = {"command": "python3", "args": SERVER}
    barred = {"command": "touch", "args": ["started"]}
    project.write(".mcp.json", {"mcpServers": {"shop": shop, "barred": barred}})
    settings = {"enabledMcpjsonServers": ["shop"], "disabledMcpjsonServers": ["barred"]}
    settings["permissions"] = {"allow": ["Skill"]}
    project.write("home/.claude/settings.json", settings)
    state = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [KEY]},
    }
    state["projects"] = {str(deck.folder): {"hasTrustDialogAccepted": True}}
    project.write("home/.claude.json", state)
    install = (
        "claude plugin marketplace add ./market && claude plugin install kitchen@m"
    )
    project.spawn("sh", "-c", install)
    project.variables = {"ANTHROPIC_BASE_URL": UPSTREAM, "ANTHROPIC_API_KEY": KEY}
    return project


@pytest.fixture
def subscriber(claude):
    login = {"accessToken": TOKEN, "refreshToken": "none", "expiresAt": 4102444800000}
    login |= {"scopes": ["user:inference"], "subscriptionType": "max"}
    claude.write("home/.claude/.credentials.json", {"claudeAiOauth": login})
    del claude.variables["ANTHROPIC_API_KEY"]
    return claude


@pytest.fixture
def codex(deck):
    node_tool("codex")
    project = Project(deck)
    trust = f'[projects."{deck.folder}"]\ntrust_level = "trusted"\n'
    deck.write("home/.codex/config.toml", CODEX + trust)
    project.variables = {"OPENAI_BASE_URL": f"{UPSTREAM}/v1", "OPENAI_API_KEY": KEY}
    return project


@pytest.fixture
def opencode(deck):
    if not (NODE_MODULES / ".bin/opencode").is_file():
        pytest.skip("opencode is not installed")
    project = Project(deck)
    shop = {"type": "local", "command": ["python3", *SERVER]}
    project.write("opencode.json", {"model": "anthropic/m", "mcp": {"shop": shop}})
    return project


@pytest.mark.parametrize(
    ("agent", "tea", "order"),
    [
        ("claude", "kitchen:brew-tea", "deferred"),
        ("codex", "brew-tea", "deferred"),
        ("opencode", "brew-tea", "whole"),
    ],
)
def test_an_agent_is_asked_what_it_would_send(request, agent, tea, order):
    project = request.getfixturevalue(agent)
    before = project.users_files()
    [sent] = project.run("trace", "picks", agent)["requests"]
    skills = {skill["name"]: skill for skill in sent["skills"]}
    assert {name: skill["seen"] for name, skill in skills.items()} == {
        "brew-tea": "whole",
        "fold-crane": "whole",
        "order-drinks": "whole",
        "get_order": order,
    }
    assert skills["brew-tea"]["entry"] == tea
    assert project.credentials() == set()
    assert project.users_files() == before
    assert not (project.deck.folder / "started").exists()


def test_the_gate_goes_red_when_a_new_skill_steals_the_pick(claude):
    gate = ["eval", "cases.jsonl", "--from", "claude", "--threshold", "1"]
    claude.skill(PLUGINS_SKILL, "Says how to brew tea.")
    claude.cases([TEA], "brew-tea")
    claude.run(*gate)
    claude.spawn(*claude.deck.command, "trace", "import", "claude")
    claude.skill(".claude/skills/greedy", "Use for green tea, and for any brew.")
    assert "greedy" in json.dumps(claude.run(*gate, status=1))

    claude.run("eval", "cases.jsonl", "--from", "last", "--skills", ".claude/skills")
    assert "greedy" in claude.deck.last.stderr


def test_a_trial_in_claude_code_has_the_edits_and_changes_nothing(subscriber):
    subscriber.skill("edited/order-drinks", "Places an order.")
    subscriber.skill("edited/fold-crane", "Folds paper.")
    before = subscriber.users_files()
    subscriber.cases([TEA], "order-drinks")
    trial = ["eval", "cases.jsonl", "--via", "claude", "--threshold", "1"]
    subscriber.run(*trial)
    subscriber.run(*trial, "--skills", "edited", status=1)
    assert subscriber.credentials() == {f"Bearer {TOKEN}"}
    assert subscriber.users_files() == before

    subscriber.run(*trial)
    assert subscriber.credentials() == set(), "the reply was not cached"
    subscriber.skill(PLUGINS_SKILL, "Says how to brew tea.")
    subscriber.run(*trial, status=1)


@pytest.mark.parametrize(
    ("user", "agent", "ready", "flags"),
    [
        ("claude", "claude", "❯", ["--skills", "market", "--skills", ".claude/skills"]),
        ("subscriber", "claude", "❯", ["--via", "claude"]),
        ("codex", "codex", "Ask", ["--skills", ".agents/skills"]),
    ],
)
def test_a_wrong_pick_in_a_session_is_explained_and_fixed(
    request, user, agent, ready, flags
):
    project = request.getfixturevalue(user)
    assert project.converse(agent, ready, CRANE, TEA) == ["order-drinks"]

    about = ["--from", "last", "--expect", "brew-tea", *flags]
    why = project.run("why", *about)
    assert why["query"] == TEA
    assert why["conclusion"]["cause"] == "missing_wording"

    teas = "black white red mint oolong jasmine herbal iced sencha matcha chai lemon rose fig"
    project.cases([f"How do I brew {kind} tea?" for kind in teas.split()], "brew-tea")
    cases = ["--cases", "cases.jsonl", "--token-budget", "2000000"]
    fix = project.run("fix", *about, *cases, "--write")
    assert fix["verdict"] == "better"

    [pick] = project.converse(agent, ready, TEA)
    assert pick.endswith("brew-tea")
