"""Pick representatives and find near-duplicates among embeddings.

The pixels of scikit-learn's handwritten digits stand in for the vectors of an embedding model.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

import kmeans_fast as kf

digits = load_digits().data
random = np.random.default_rng(0)
copies = digits[random.choice(len(digits), 12, replace=False)] + random.normal(0, 0.5, (12, 64))
vectors = np.vstack([digits, copies])

fit = kf.kmeans(vectors, 12, metric="cosine", random_state=0)
print("Representatives:", fit.representatives)

# Near-duplicates nearly always share a cluster, so compare only rows of the same cluster.
unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
pairs = []
for j in range(fit.k):
    rows = fit.members(j)
    similarity = np.triu(unit[rows] @ unit[rows].T, 1)
    pairs += rows[np.argwhere(similarity > 0.996)].tolist()
print(len(pairs), "near-duplicate pairs:", pairs)

figure, (top, bottom) = plt.subplots(2, height_ratios=[1, 2], figsize=(7, 2.6), layout="tight")
images = np.pad(vectors.reshape(-1, 8, 8), [(0, 0), (1, 1), (1, 1)])
top.imshow(np.hstack(images[fit.representatives]), cmap="gray_r", vmin=0)
bottom.imshow(np.hstack([np.vstack(images[pair]) for pair in pairs]), cmap="gray_r", vmin=0)
top.set_title("The representative of each cluster")
bottom.set_title("Near-duplicates, one above the other")
top.set_axis_off()
bottom.set_axis_off()
figure.savefig("embeddings.png")
