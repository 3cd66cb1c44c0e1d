"""A column of identifiers gets a warning, and an ordinary one does not."""

import numpy as np
import pandas as pd
import pytest

import kmeans_fast as kf

SERIAL = np.random.default_rng(0).permutation(50) + 100


@pytest.mark.parametrize("name", ["id", "Customer ID", "CUST_ID", "customerId", "Unnamed: 0"])
def test_identifier_is_named(name):
    with pytest.warns(kf.KMeansWarning, match=f"identifiers in '{name}',"):
        kf.kmeans(pd.DataFrame({"spend": SERIAL, name: SERIAL}), 2)


def test_measurements_pass(recwarn):
    columns = {"paid": SERIAL, "ACID": SERIAL, "region_id": SERIAL % 5, "id": SERIAL / 7}
    kf.kmeans(pd.DataFrame(columns), 2)
    assert not recwarn
