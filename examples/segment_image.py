"""Segment an image into regions that are alike in color and close together."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.cbook import get_sample_data

import kmeans_fast as kf

image = plt.imread(get_sample_data("grace_hopper.jpg", asfileobj=False))
height, width, _ = image.shape
pixels = np.dstack([image, *np.indices((height, width))]).reshape(-1, 5)

# A step of 1 in red, green or blue counts as much as a step of 4 pixels down or across.
fit = kf.kmeans(pixels, 8, scale=[1, 1, 1, 4, 4], random_state=0)
print(fit)
segments = fit.labels.reshape(height, width)

pictures = {
    "The image": image,
    "Its segments": kf.plot.colors(fit.k)[segments],
    "In their mean colours": (fit.centers[:, :3] / 255)[segments],
}
figure, row = plt.subplots(1, 3, figsize=(7, 3), layout="tight")
for ax, (title, picture) in zip(row, pictures.items(), strict=True):
    ax.imshow(picture)
    ax.set_title(title)
    ax.set_axis_off()
figure.savefig("segment_image.png")
