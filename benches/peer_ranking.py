"""Ranks tools with sentence-transformers: `peer_ranking.py TOOLS VECTORS QUERY`.

This runs in the peer's Python. The tools' vectors are computed once and kept in VECTORS.
"""

import json
import sys
from importlib import import_module
from pathlib import Path

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def main(tools_file: str, vectors_file: str, query: str) -> None:
    # Imported by name so that type-checking the benchmark does not need the peer.
    numpy = import_module("numpy")
    peer = import_module("sentence_transformers")

    model = peer.SentenceTransformer(MODEL, device="cpu")
    tools = [tool["function"] for tool in json.loads(Path(tools_file).read_bytes())]
    if not Path(vectors_file).exists():
        texts = [f"{tool['name']}: {tool['description']}" for tool in tools]
        numpy.save(vectors_file, model.encode(texts, normalize_embeddings=True))
    scores = numpy.load(vectors_file) @ model.encode(query, normalize_embeddings=True)
    print(json.dumps([tools[at]["name"] for at in numpy.argsort(-scores)[:10]]))


if __name__ == "__main__":
    main(*sys.argv[1:])
