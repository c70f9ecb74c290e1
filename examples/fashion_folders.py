"""Write two folders of pictures for images.py: real clothes, and a flawed model's.

The "model" returns held-out pictures, but never a bag, and blends two in one case out of ten.
Fashion-MNIST is by Zalando Research (MIT license), and Debian's dataset-fashion-mnist has it.
"""

import gzip
from pathlib import Path

import numpy as np
from PIL import Image

DATA = Path("/usr/share/datasets/fashion-mnist")
CLASSES = (
    "t-shirt",
    "trouser",
    "pullover",
    "dress",
    "coat",
    "sandal",
    "shirt",
    "sneaker",
    "bag",
    "boot",
)
COUNT = 2000


def read(name, header):
    return np.frombuffer(gzip.decompress((DATA / name).read_bytes()), np.uint8, offset=header)


pictures = read("t10k-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28)
labels = read("t10k-labels-idx1-ubyte.gz", 8)
others = COUNT + np.flatnonzero(labels[COUNT:] != CLASSES.index("bag"))
for side, numbers in (("real", range(COUNT)), ("generated", others[:COUNT])):
    for place, number in enumerate(numbers):
        picture = pictures[number]
        if side == "generated" and place % 10 == 0:
            picture = picture // 2 + pictures[others[-1 - place]].T // 2
        folder = Path("output", side, CLASSES[labels[number]])
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(folder / f"{number}.png")
