"""Segment the customers in a frame, and then next month's, keeping the segments' numbers."""

import numpy as np
import pandas as pd

import kmeans_fast as kf


def make_customers(n, seed):
    """Return a frame of made-up customers of four kinds. Its columns have very different units."""
    random = np.random.default_rng(seed)
    columns = ["age", "spend ($)", "visits", "basket size", "share online"]
    kinds = np.array(
        [
            [24, 400, 14, 3, 0.7],
            [41, 2600, 9, 22, 0.3],
            [67, 900, 20, 6, 0.1],
            [38, 1500, 2, 30, 0.7],
        ]
    )
    typical = kinds[random.choice(4, n, p=[0.35, 0.3, 0.2, 0.15])]
    frame = pd.DataFrame(typical * random.lognormal(0, 0.12, typical.shape), columns=columns)
    return frame.assign(id=range(n), branch=random.choice(["north", "south"], n))


# Keep only the measurements: drop the identifier, the text and any rows with missing values.
january = make_customers(2000, seed=1).set_index("id").select_dtypes("number").dropna()
choice = kf.choose_k(january, range(2, 9), scale="standard", random_state=0)
print(choice, choice.fit.summary(), sep="\n\n")
kf.plot.radar(choice.fit, january).figure.savefig("customers.png")
choice.fit.model.save("segments.npz")

# The model remembers its scale and its column names, so February's table needs no preparation.
february = make_customers(2200, seed=2)
model = kf.KMeansModel.load("segments.npz")
print("\nFebruary, in January's segments:", model.assign(february).sizes)

# Starting from the model lets the segments drift, and keeps their numbers.
print("\nFebruary, refitted:", kf.kmeans(february, model.k, init=model).summary(), sep="\n")
