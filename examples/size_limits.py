"""Share a day's deliveries among eight vans that each take 75, and draw size_limits.png."""

import matplotlib.pyplot as plt
import numpy as np

import kmeans_fast as kf

VANS, LOAD = 8, 75

random = np.random.default_rng(1)
town = random.normal((0, 0), 1.6, (380, 2))
suburbs = random.normal((6, 3), 1.2, (140, 2))
farms = random.uniform((-6, -6), (10, 7), (80, 2))
addresses = np.vstack([town, suburbs, farms])

fits = {
    "No limit": kf.kmeans(addresses, VANS, random_state=0),
    f"size_max={LOAD}": kf.kmeans(addresses, VANS, size_max=LOAD, random_state=0),
}

figure, panels = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
for panel, (title, fit) in zip(panels, fits.items(), strict=True):
    print(f"{title}: loads {fit.sizes.tolist()}, inertia {fit.inertia:.0f}")
    panel.scatter(*addresses.T, c=fit.labels, cmap="tab10", vmin=0, vmax=9, s=10)
    for center, size in zip(fit.centers, fit.sizes, strict=True):
        panel.text(*center, size, ha="center", va="center", bbox={"boxstyle": "round", "fc": "w"})
    panel.set(title=title, aspect="equal", xticks=[], yticks=[])
figure.savefig("size_limits.png", dpi=90)
