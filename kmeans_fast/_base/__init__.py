"""What every layer uses: array types, errors, the clock and the printed table."""
