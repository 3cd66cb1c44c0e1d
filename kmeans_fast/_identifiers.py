"""A column of customer numbers passes for data, and quietly spoils the clusters."""

import re

import numpy as np

from kmeans_fast._errors import warn
from kmeans_fast._frames import listed
from kmeans_fast._source import Source

# Such as "id", "CUST_ID", "customerId", and what pandas calls an index that was saved.
IDENTIFIER = re.compile(r"(^|[\W_])(?i:id)$|[a-z]I[Dd]$|^Unnamed: 0$|^index$")
FEWEST_ROWS, ROWS_CHECKED = 20, 1000  # fewer could all differ by chance; more would add nothing


def warn_of_identifiers(source: Source) -> None:
    """Those columns that are named like one, and hold whole numbers that never repeat."""
    names = source.columns or ()
    suspects = [j for j, name in enumerate(names) if IDENTIFIER.search(name)]
    if not suspects or source.n < FEWEST_ROWS:
        return
    columns = source.take(np.arange(min(source.n, ROWS_CHECKED))).dense()[:, suspects].T
    found = [
        names[j]
        for j, values in zip(suspects, columns, strict=True)
        if len(np.unique(values)) == len(values) and (np.rint(values) == values).all()
    ]
    if found:
        warn(
            f"X seems to hold identifiers in {listed(found)}, which would be clustered like any "
            "measurement. Drop such a column, or make it the index"
        )
