"""This folder holds what every layer uses: types, errors, pickling, the clock and the table."""
