"""One ranking from a cold process with cached tool vectors, beside sentence-transformers.

Each side first downloads all-MiniLM-L6-v2 into the throw-away home, untimed.
"""

from pathlib import Path

from bench import Bench
from process import BenchError, Command, medians, peak_memory
from report import Findings, compared, duration, megabytes

PEER = "sentence-transformers"
PEER_SCRIPT = Path(__file__).resolve().with_name("peer_ranking.py")
QUERY = "Will the air be clean enough for a run outdoors tomorrow?"


def measure(bench: Bench) -> Findings:
    if bench.tools is None:
        return ["Skipped the hybrid ranking: pass --tools."]
    route = ("route", QUERY, "--recall=hybrid", "--json", "--skills", bench.tools)
    ours = bench.skilldeck(*route)
    # Without its model, Skilldeck falls back on lexical recall, which is far cheaper.
    routing = ours.run().json()
    if routing["method"] != "hybrid":
        raise BenchError(f"recall was {routing['method']}: {routing.get('notes')}")
    commands = [ours]
    if version := peer_version(bench):
        commands.append(warmed_peer(bench, bench.tools))
        note = f"{PEER} {version} ranks by embeddings alone, offline, on the CPU."
    else:
        note = f"Skipped {PEER}: pass --st-python, a Python that has it."
    seconds = medians(Command.seconds, commands, bench.runs)
    memory = peak_memory(commands, bench.runs)
    listed = bench.skilldeck("skills", "list", "--json", "--skills", bench.tools)
    what = f"Cold hybrid `route` over {len(listed.run().json()['skills'])} tools"
    return [
        compared(f"{what}, time", duration, seconds, PEER),
        compared(f"{what}, peak memory", megabytes, memory, PEER),
        note,
    ]


def peer_version(bench: Bench) -> str | None:
    ask = f"from importlib.metadata import version; print(version('{PEER}'))"
    try:
        return bench.command(bench.st_python, "-c", ask).run().stdout.strip()
    except BenchError:
        return None


def warmed_peer(bench: Bench, tools: Path) -> Command:
    argv = (bench.st_python, PEER_SCRIPT, tools, bench.folder / "vectors.npy", QUERY)
    env = {"HF_HOME": str(bench.folder / "hub"), "HF_HUB_DISABLE_TELEMETRY": "1"}
    bench.command(*argv, **env).run()
    return bench.command(*argv, **env, HF_HUB_OFFLINE="1")
