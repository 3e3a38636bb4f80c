"""Classifies batches of pictures on a local Dask cluster: `pip install distributed`, then run this file.

A compiled function pickles as its source, so each worker compiles it for its own processor when it arrives.
"""

from pathlib import Path

import numpy as np
from distributed import Client
from numpy.typing import NDArray

import tilery

HERE = Path(__file__).parent
RING = 1


def classify(model: tilery.Function, batch: NDArray[np.float32]) -> NDArray[np.int64]:
    probabilities: NDArray[np.float32] = np.concatenate([model(picture[None]) for picture in batch])
    return probabilities.argmax(axis=1).astype(np.int64)


def main() -> None:
    ring = np.load(HERE / "ring.npy")[0]
    noise = np.random.default_rng(0).normal(scale=0.05, size=(64, *ring.shape))
    batches = np.array_split((ring + noise).astype(np.float32), 8)
    # Dask spreads the work, so each worker needs one thread.
    model = tilery.compile(HERE / "shapes.mlir", threads=1)
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        # Sent once to each worker, and not with every batch.
        everywhere = client.scatter(model, broadcast=True)
        classes = np.concatenate(client.gather([client.submit(classify, everywhere, batch) for batch in batches]))
    print(f"{(classes == RING).sum()} of {len(classes)} noisy rings are taken for rings")


if __name__ == "__main__":
    main()
