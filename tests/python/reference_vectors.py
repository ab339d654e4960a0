"""Writes tests/fixtures/reference-vectors.json. It needs sentence-transformers."""

import json
from pathlib import Path

from sentence_transformers import SentenceTransformer

TEXTS = [
    "Hi",
    "Which rooms are free tomorrow afternoon, for 45 minutes?",
    "Café naïve: get_PDFReport v2.1 (50% off!)",
    "张三明天有空吗？",
    "A long text is cut where the model stops reading. " * 40,
]

if __name__ == "__main__":
    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    tokens = model.encode(TEXTS, output_value="token_embeddings")
    pooled = {"mean": model.encode(TEXTS), "cls": [row[0] for row in tokens]}
    vectors = {
        name: [[round(float(x), 5) for x in row] for row in rows]
        for name, rows in pooled.items()
    }
    path = Path(__file__).parents[1] / "fixtures/reference-vectors.json"
    path.write_text(json.dumps({"texts": TEXTS, **vectors}) + "\n", "utf-8")
