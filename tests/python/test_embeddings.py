"""The default embedding model, downloaded and run in-process."""

import array
import json
import math
import shutil
import sqlite3

import pytest
from conftest import ROOT, Deck

TOOLS = {
    "get_forecast": "Gives the weather.",
    "send_invoice": "Bills a customer.",
    "play_track": "Starts music.",
}
REFERENCE = json.loads((ROOT / "tests/fixtures/reference-vectors.json").read_text())


@pytest.fixture(scope="module")
def deck(tmp_path_factory):
    """One for all, so that the model is downloaded once."""
    deck = Deck(tmp_path_factory.mktemp("embeddings"))
    deck.command += ["--recall", "hybrid", "--json"]
    tools = [{"name": name, "description": text} for name, text in TOOLS.items()]
    deck.write("tools.json", json.dumps(tools))
    deck.run("route", "hello", "--skills", "tools.json")
    return deck


def downloaded(deck):
    [folder] = (deck.folder / "cache/skilldeck/models").iterdir()
    return folder


def test_meaning_is_matched_where_no_word_is(deck):
    def best(request, *flags):
        printed = deck.run("route", request, "--skills", "tools.json", *flags)
        routing = json.loads(printed)
        assert routing["method"] == "hybrid", routing["notes"]
        assert "matched" not in routing["candidates"][0]
        return routing["candidates"][0]["name"]

    assert best("Put on some jazz") == "play_track"
    folder = str(downloaded(deck))
    assert best("Will it rain?", "--embedding-model", folder) == "get_forecast"


@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_the_vectors_are_those_of_sentence_transformers(deck, pooling):
    shutil.copytree(downloaded(deck), deck.folder / pooling)
    deck.write(f"{pooling}/1_Pooling/config.json", f'{{"pooling_mode": "{pooling}"}}')
    cases = [{"query": text, "expect": []} for text in REFERENCE["texts"]]
    deck.write("cases.json", json.dumps(cases))
    cache = deck.folder / "cache/skilldeck/vectors.db"
    cache.unlink()
    flags = ["--skills", "tools.json", "--embedding-model", f"./{pooling}"]
    deck.run("eval", "cases.json", *flags)
    rows = sqlite3.connect(cache).execute("SELECT vector FROM vectors")
    ours = [array.array("f", vector) for (vector,) in rows]
    for vector in REFERENCE[pooling]:
        unit = [x / math.hypot(*vector) for x in vector]
        assert min(math.dist(unit, own) for own in ours) < 0.001


def test_recall_keeps_its_floor(deck):
    """The library is a frozen copy, so only a change to the router can move this."""
    library = ROOT / "tests/fixtures/frozen-library"
    cases = str(library / "cases.jsonl")
    printed = deck.run("eval", cases, "--skills", str(library), "--threshold", "0")
    summary = json.loads(printed)["summary"]
    assert summary["recall_at_1"] >= 0.44 and summary["recall_at_5"] >= 0.88
