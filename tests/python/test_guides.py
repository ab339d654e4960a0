"""Holds the manual against the binary.

In a guide's `console` block, a line that starts with `$ ` is a command, and the lines after it are
its whole output. `…` stands for lines that are left out, or for the rest of a line. A command must
exit 0, unless it ends with a comment such as `# exits 1`.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from conftest import BINARY, ROOT

GUIDES = sorted(ROOT.glob("docs/guides/*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
END = "end of command, status "


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


def steps_of(text):
    """Each command, with the output that the guide shows for it."""
    session = "".join(blocks(text, "console"))
    steps = re.split(r"^\$ ", session, flags=re.MULTILINE)[1:]
    return [step.split("\n", 1) for step in steps]


def pattern_of(shown):
    def line_pattern(line):
        if line == "…":
            return r"(?:.*\n)*"
        if line.endswith(" …"):
            return re.escape(line.removesuffix("…")) + r".*\n"
        return re.escape(line) + r" *\n"

    return "".join(map(line_pattern, shown.splitlines()))


def fresh_environment(folder):
    """A new user's: an empty home, no key, and no setting of the one who runs the tests."""
    for name in ("home", "bin", "tmp"):
        (folder / name).mkdir()
    (folder / "bin/skilldeck").symlink_to(BINARY)
    (folder / "bin/python3").symlink_to(sys.executable)
    return {
        "HOME": str(folder / "home"),
        "TMPDIR": str(folder / "tmp"),
        "PATH": f"{folder / 'bin'}{os.pathsep}{os.defpath}",
        "TZ": "UTC",
    }


def follow(text, folder):
    """Types a guide's commands into one shell, and checks what each prints."""
    steps = steps_of(text)
    assert steps, "the guide has no command"
    shutil.copytree(ROOT / "examples", folder / "checkout/examples")
    script = "".join(f'{command}\necho "{END}$?"\n' for command, _ in steps)
    transcript = subprocess.run(
        ["bash", "-O", "expand_aliases", "-c", script],
        cwd=folder / "checkout",
        env=fresh_environment(folder),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=300,
        check=False,
    ).stdout
    results = re.findall(rf"(.*?){END}(\d+)\n", transcript, re.DOTALL)
    for (command, shown), (output, status) in zip(steps, results, strict=True):
        report = f"$ {command}\n{output}"
        expected = re.search(r"# exits (\d+)$", command)
        assert status == (expected[1] if expected else "0"), f"exit status of {report}"
        assert re.fullmatch(pattern_of(shown), output), f"output of {report}"


@pytest.mark.parametrize("guide", GUIDES, ids=name_of)
def test_a_guide_prints_what_it_shows(guide, tmp_path):
    follow(guide.read_text("utf-8"), tmp_path)


@pytest.mark.parametrize(
    ("true", "false", "complaint"),
    [
        ("6 passed, 0 failed", "7 passed, 0 failed", "output of"),
        ("# exits 1", "", "exit status of"),
        ("$ sed ", "$ : ", "exit status of"),
    ],
)
def test_a_guide_that_is_wrong_fails(true, false, complaint, tmp_path):
    text = (ROOT / "docs/guides/wrong-pick.md").read_text("utf-8")
    assert true in text
    with pytest.raises(AssertionError, match=complaint):
        follow(text.replace(true, false), tmp_path)


def test_the_other_commands_have_flags_that_exist(tmp_path):
    """These need a key, an agent or a screen, so `--help` stops each once it is parsed."""
    environment = fresh_environment(tmp_path)
    examples = [blocks(page.read_text("utf-8"), "sh") for page in PAGES]
    lines = "".join(block for page in examples for block in page).splitlines()
    commands = [line for line in lines if line.startswith("skilldeck ")]
    assert commands
    for command in commands:
        own_part = re.split(r" -- | > ", command)[0]
        done = subprocess.run(
            [BINARY, *shlex.split(own_part, comments=True)[1:], "--help"],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            encoding="utf-8",
            timeout=60,
            check=False,
        )
        assert done.returncode == 0, f"{command}\n{done.stderr}"


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text("utf-8"))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)$", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link
