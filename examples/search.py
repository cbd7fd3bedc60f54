"""Semantic search with reranking: python examples/search.py examples/passages.txt "What causes tides?"."""

import sys
from pathlib import Path

import grille

path, query = sys.argv[1:]
passages = [line for line in Path(path).read_text(encoding="utf-8").splitlines() if line.strip()]

embedder = grille.Model("sentence-transformers/all-MiniLM-L6-v2")
vectors = embedder.embed(passages)  # each has a length of 1, so a product is a cosine
nearest = (vectors @ embedder.embed([query])[0]).argsort()[::-1][:20]

# A cross-encoder reads the query with each passage: slower, and more exact.
scores = grille.Model("cross-encoder/ms-marco-MiniLM-L6-v2").rerank(query, [passages[row] for row in nearest])
for place in scores.argsort()[::-1][:3]:
    print(f"{scores[place]:6.2f}  {passages[nearest[place]]}")
