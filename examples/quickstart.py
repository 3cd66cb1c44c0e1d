"""Reduce the colors of a photograph, and write the original and the result side by side."""

import argparse
from pathlib import Path
from time import perf_counter

import numpy as np
from matplotlib.cbook import get_sample_data
from PIL import Image, ImageOps

import kmeans_fast as kf


def read_photograph(path):
    """Return the picture as a height x width x 3 uint8 array, upright and on a white background."""
    with Image.open(path) as file:
        image = ImageOps.exif_transpose(file)
    if image.mode == "F" or image.mode.startswith("I"):  # Pillow would clip these grays at 255.
        grey = np.nan_to_num(np.asarray(image, float))
        white = max(grey.max(), 1 if image.mode == "F" else 255)
        image = Image.fromarray(np.rint(grey.clip(0) * 255 / white).astype(np.uint8))
    paper = Image.new("RGBA", image.size, "white")
    return np.asarray(Image.alpha_composite(paper, image.convert("RGBA")).convert("RGB"))


def count_colors(pixels):
    seen = np.zeros((256, 256, 256), bool)
    seen[tuple(pixels.T)] = True
    return np.count_nonzero(seen)


parser = argparse.ArgumentParser(description=__doc__)
sample = get_sample_data("grace_hopper.jpg", asfileobj=False)
parser.add_argument("photograph", nargs="?", default=sample, help="by default, Matplotlib's sample")
parser.add_argument("-k", type=int, default=16, help="how many colours to keep (16)")
parser.add_argument("-o", "--output", default="quickstart.png", help="a PNG (quickstart.png)")
options = parser.parse_args()
if options.k < 1:
    parser.error(f"k must be at least 1, not {options.k}")
if Path(options.output).resolve() == Path(options.photograph).resolve():
    parser.error("the result would overwrite the photograph: name another file with -o")
try:
    before = read_photograph(options.photograph)
except (OSError, Image.DecompressionBombError) as error:
    parser.error(f"cannot read {options.photograph} as a picture: {error}")

pixels = before.reshape(-1, 3)
colors = count_colors(pixels)
began = perf_counter()
fit = kf.kmeans(pixels, min(options.k, colors), random_state=0)
seconds = perf_counter() - began
after = fit.model.quantize(pixels).reshape(before.shape)

try:
    Image.fromarray(np.hstack([before, after])).save(options.output, "PNG", compress_level=3)
except OSError as error:
    parser.error(f"cannot write {options.output}: {error}")
print(f"{len(pixels):,} pixels, from {colors:,} colours to {fit.k}, in {seconds:.3f} s")
print(f"Before and after: {Path(options.output).resolve()}")
kf.show_config()
