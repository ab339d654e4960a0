"""Runs command skills in the Python environments that their first use makes."""

import os
import shlex
import shutil
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
from conftest import ROOT, Deck

PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
SKILL = """---
description: Says which packages it sees.
effect: read
retries: 0
timeout_seconds: 3
run: {command: [python3, main.py]}
---
"""
SCRIPT = """import json, sys, six
print(json.dumps({"six": six.__version__, "prefix": sys.prefix}))
"""


@pytest.fixture(params=["venv", "uv"])
def installer(deck: Deck, request: pytest.FixtureRequest) -> str:
    """Writes a skill, and leaves only this installer on the PATH."""
    programs = {"python3": sys.executable}
    if request.param == "uv":
        programs["uv"] = shutil.which("uv", path=PATH) or pytest.skip("needs uv")
    for name, program in programs.items():
        # With SLOW_VENV set, making an environment outlasts the skill's time-out.
        script = f"""#!/bin/sh
            export PATH={shlex.quote(PATH)}
            case "$1 $2" in "venv "* | "-m venv") sleep "${{SLOW_VENV:-0}}" ;; esac
            exec {shlex.quote(program)} "$@"
        """
        deck.write(f"bin/{name}", script)
        (deck.folder / "bin" / name).chmod(0o755)
    deck.env["PATH"] = str(deck.folder / "bin")
    deck.write("mine/show_packages/SKILL.md", SKILL)
    deck.write("mine/show_packages/main.py", SCRIPT)
    deck.command += ["--skills", "mine"]
    return str(request.param)


def test_the_first_use_makes_an_environment_outside_the_time_out(
    deck: Deck, installer: str
) -> None:
    deck.write("mine/show_packages/requirements.txt", "six==1.16.0\n")
    deck.env["SLOW_VENV"] = "4"
    data = deck.call("show_packages", {})
    assert data["six"] == "1.16.0"
    assert Path(data["prefix"]).is_relative_to(deck.folder / "cache")
    assert f"making a Python environment with {installer}" in deck.last.stderr
    assert "six" in deck.last.stderr

    shutil.rmtree(deck.folder / "bin")
    assert deck.call("show_packages", {}) == data
    assert deck.last.stderr == ""


def test_a_bad_requirement_is_named_and_can_be_mended(
    deck: Deck, installer: str
) -> None:
    deck.write("mine/show_packages/requirements.txt", "six=1.17.0\n")
    message = deck.fail("API_ERROR", "show_packages", {})["message"]
    assert f"cannot install {deck.folder}/mine/show_packages/requirements" in message
    assert "=1.17.0" in message

    deck.write("mine/show_packages/requirements.txt", "six==1.17.0\n")
    assert deck.call("show_packages", {})["six"] == "1.17.0"


@pytest.fixture
def bundled(deck: Deck, tmp_path_factory: pytest.TempPathFactory) -> Deck:
    """Shares one cache, so that the bundled skills' packages are installed once."""
    cache = tmp_path_factory.getbasetemp() / "cache"
    deck.env |= {"PATH": PATH, "XDG_CACHE_HOME": str(cache), "no_proxy": "127.0.0.1"}
    return deck


def test_the_bundled_csv_skill(bundled: Deck) -> None:
    bundled.write("sales.csv", "region;amount\n华北;1.280,50\n华北;19,50\n")
    arguments = {"path": "sales.csv", "group_by": "region", "operations": ["sum"]}
    data = bundled.call("analyze_csv", arguments, "--skills", "builtin")
    assert data["items"] == [{"group": "华北", "column": "amount", "sum": 1300}]


def test_the_bundled_web_skill(bundled: Deck) -> None:
    text = "Floor 3 moves next week, so pack your desk and label each box."
    page = f"<html><title>Office move</title><body><article><p>{text}</p></article>"
    bundled.write("site/index.html", page)
    handler = partial(SimpleHTTPRequestHandler, directory=bundled.folder / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        data = bundled.call("extract_web_content", {"url": url}, "--skills", "builtin")
        server.shutdown()
    assert (data["title"], data["source"]) == ("Office move", url)
    assert data["markdown"] == text


def test_the_bundled_skills_pass_their_own_tests(bundled: Deck) -> None:
    shutil.copytree(ROOT / "skills", bundled.folder / "skills")
    count = len(list(ROOT.glob("skills/*/*/tests/*.yaml")))
    assert f"{count} passed, 0 failed" in bundled.run("test", "skills")


def test_a_confined_skills_packages_are_built_confined(deck):
    deck.write("private.txt", "mine")
    backend = f"open({str(deck.folder / 'private.txt')!r}).read()"
    deck.write("own/s/package/backend.py", backend)
    system = 'requires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    deck.write("own/s/package/pyproject.toml", f"[build-system]\n{system}")
    deck.write("own/s/requirements.txt", "./package")
    front = "description: S.\neffect: read\nsandbox: true\nrun: {command: [python3]}"
    deck.write("own/s/SKILL.md", f"---\n{front}\n---\n")
    deck.fail("API_ERROR", "s", {}, "--skills", "own")
    assert "PermissionError" in deck.last.stderr and "private.txt" in deck.last.stderr
