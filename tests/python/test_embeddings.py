"""The default embedding model, downloaded and run in-process."""

import json
import os
import subprocess
from pathlib import Path

BINARY = os.environ.get(
    "SKILLDECK", str(Path(__file__).parents[2] / "target/debug/skilldeck")
)
TOOLS = {
    "get_forecast": "Gives the weather.",
    "send_invoice": "Bills a customer.",
    "play_track": "Starts music.",
}


def test_meaning_is_matched_where_no_word_is(tmp_path):
    tools = [{"name": name, "description": text} for name, text in TOOLS.items()]
    (tmp_path / "tools.json").write_text(json.dumps(tools))
    folders = {"XDG_CACHE_HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path)}

    def best(request, *flags):
        line = ["route", request, "--skills", "tools.json", "--recall", "hybrid"]
        printed = subprocess.check_output(
            [BINARY, *line, "--json", "--data-dir", "data", *flags],
            cwd=tmp_path,
            env=os.environ | folders,
        )
        routing = json.loads(printed)
        assert routing["method"] == "hybrid", routing["notes"]
        assert "matched" not in routing["candidates"][0]
        return routing["candidates"][0]["name"]

    assert best("Put on some jazz") == "play_track"
    [downloaded] = (tmp_path / "skilldeck/models").iterdir()
    assert best("Will it rain?", "--embedding-model", downloaded) == "get_forecast"
