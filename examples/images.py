"""Embed two folders of pictures with DINOv2, evaluate them, and write a report with the pictures.

A picture's subfolder, if it is in one, is its label.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
import zarr
from PIL import Image, ImageOps
from transformers import AutoModel

import dask_renyi

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("real", type=Path)
parser.add_argument("generated", type=Path)
parser.add_argument(
    "--model", default="facebook/dinov2-small", help="a name on the hub, or a folder"
)
parser.add_argument("--size", type=int, default=224, help="in pixels, a multiple of 14")
parser.add_argument("--output", type=Path, default=Path("output"))
options = parser.parse_args()
device = "cuda" if torch.cuda.is_available() else "cpu"
model = AutoModel.from_pretrained(options.model).to(device).eval()


def pixels(path):
    with Image.open(path) as image:
        square = ImageOps.fit(image.convert("RGB"), (options.size, options.size))
    # DINOv2 was trained on channels standardized by ImageNet's means and deviations.
    return (np.asarray(square) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]


@torch.inference_mode()
def embed(paths, store):
    shape = (len(paths), model.config.hidden_size)
    rows = zarr.create_array(
        store, shape=shape, chunks=(1024, shape[1]), dtype="f4", overwrite=True
    )
    for start in range(0, len(paths), 128):
        batch = torch.tensor(np.stack([pixels(p) for p in paths[start : start + 128]])).float()
        rows[start : start + 128] = (
            model(batch.permute(0, 3, 1, 2).to(device)).pooler_output.cpu().numpy()
        )
    return store


folders = {"real": options.real, "generated": options.generated}
files = {
    side: sorted(
        p for p in folder.rglob("*") if p.suffix.lower() in (".png", ".jpg", ".jpeg", ".webp")
    )
    for side, folder in folders.items()
}
result = dask_renyi.evaluate(
    *(embed(paths, options.output / f"{side}-images.zarr") for side, paths in files.items()),
    options.output / "images.zarr",
    ids={side: [p.name for p in paths] for side, paths in files.items()},
    labels={side: [p.parent.name for p in paths] for side, paths in files.items()},
    images={side: [str(p.resolve()) for p in paths] for side, paths in files.items()},
    overwrite=True,
)
result.report(options.output / "images.html")
print(result)
