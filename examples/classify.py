"""Predict each vertex's class from the graph, with scikit-learn.

    python examples/classify.py [EDGES VERTICES COLUMN]

Without files, it makes up a network in which most friends share one of five interests.
"""

import sys

import numpy as np
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import train_test_split

import bsp

rng = np.random.default_rng(0)
if sys.argv[1:]:
    edges, vertices, column = sys.argv[1:]
    graph = bsp.read(edges, vertices=vertices, directed=False)
else:
    people, column = np.arange(2000), "interest"
    near, far = rng.choice(people, (2, 12_000))
    far = np.where(rng.random(len(far)) < 0.7, far - far % 5 + near % 5, far)
    interests = {"id": people, column: people % 5}
    graph = bsp.from_edges({"source": near, "target": far}, interests, directed=False)

graph = graph.join(bsp.algorithms.fastrp(graph, dimensions=128))
known = graph.vertices.select("id", column, "embedding").gather().drop_nulls(column)
train, test = train_test_split(known, test_size=0.3, random_state=0)
print(f"always the commonest class: {test[column].unique_counts().max() / len(test):.0%}")

# All at once, on the embeddings.
model = LogisticRegression().fit(train["embedding"].to_numpy(), train[column])
print(f"from the embeddings: {model.score(test['embedding'].to_numpy(), test[column]):.0%}")


# In mini-batches, as GraphSAGE: a vertex's own features, and the mean of some neighbours'.
def inputs(ids, seed):
    batch = graph.sample_neighbors(ids, [10], seed, features="embedding", label=column)
    sources, targets = batch.edge_index
    sums = np.zeros_like(own := batch.x[: batch.batch_size])
    np.add.at(sums, targets, batch.x[sources])
    means = sums / np.bincount(targets, minlength=batch.batch_size).clip(1)[:, None]
    return np.hstack([own, means]), batch.y[: batch.batch_size]


model, classes = SGDClassifier(random_state=0), known[column].unique().to_numpy()
for step in range(30):
    seeds = train["id"].sample(min(256, len(train)), seed=step)
    model.partial_fit(*inputs(seeds, step), classes=classes)
print(f"from sampled neighbours: {model.score(*inputs(test['id'], 0)):.0%}")
