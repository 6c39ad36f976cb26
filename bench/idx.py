"""A data set in MNIST's layout, gzipped or not."""

import gzip
import struct
from pathlib import Path
from typing import Any

IMAGES = "images-idx3-ubyte"
LABELS = "labels-idx1-ubyte"
IMAGES_HEADER = struct.Struct(">4x3I")
LABELS_HEADER_BYTES = 8


def read(folder: Path, name: str, size: int = -1) -> bytes:
    plain = folder / name
    with plain.open("rb") if plain.exists() else gzip.open(f"{plain}.gz") as file:
        return file.read(size)


def image_count(folder: Path) -> int:
    return int(IMAGES_HEADER.unpack(read(folder, f"train-{IMAGES}", IMAGES_HEADER.size))[0])


def load(folder: Path, split: str = "train") -> tuple[Any, Any]:
    """NumPy arrays: NHWC float32 images in [0, 1] and int64 labels."""
    import numpy as np  # Only peers need it, and they import it under their own environment.

    contents = read(folder, f"{split}-{IMAGES}")
    pixels = np.frombuffer(contents, np.uint8, offset=IMAGES_HEADER.size)
    images = pixels.reshape(*IMAGES_HEADER.unpack_from(contents), 1) / np.float32(255)
    labels = np.frombuffer(read(folder, f"{split}-{LABELS}"), np.uint8, offset=LABELS_HEADER_BYTES)
    return images, labels.astype(np.int64)
