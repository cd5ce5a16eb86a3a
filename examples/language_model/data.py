"""Python's own help text, as batches of bytes. A row holds one byte more than the model sees."""

import functools
from collections.abc import Iterator
from pydoc_data.topics import topics

import numpy as np
from config import Data

PADDING = 0
HELD_OUT_BYTES = 20_000


@functools.cache
def splits() -> dict[str, np.ndarray]:
    # Many topics quote others, so a paragraph is kept only once, or the held-out text would be trained on.
    paragraphs = {paragraph for topic in topics.values() for paragraph in topic.split("\n\n")}
    shuffled = np.random.default_rng(0).permutation(sorted(paragraphs))
    text = np.frombuffer("\n\n".join(shuffled).encode(), np.uint8).astype(np.int32)
    test, validation, train = np.split(text, [HELD_OUT_BYTES, 2 * HELD_OUT_BYTES])
    return {"train": train, "validation": validation, "test": test}


def training_batch(config: Data, seed: int, step: int) -> np.ndarray:
    """It depends on the seed and the step alone, so a checkpoint needs no state of the data's."""
    rows = np.lib.stride_tricks.sliding_window_view(splits()["train"], config.length + 1)
    return rows[np.random.default_rng([seed, step]).integers(len(rows), size=config.batch)]


def held_out_batches(config: Data, split: str) -> Iterator[np.ndarray]:
    """Each byte but the first is predicted once. The last batch is padded."""
    text, size = splits()[split], config.batch * config.length
    padded = np.pad(text, (0, -(len(text) - 1) % size), constant_values=PADDING)
    rows = np.lib.stride_tricks.sliding_window_view(padded, config.length + 1)[:: config.length]
    return iter(rows.reshape(-1, config.batch, config.length + 1))
