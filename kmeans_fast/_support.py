"""Which metrics work with which inputs and options. Every refusal comes from this table."""

SPARSE = "sparse input"
STREAMED = "kf.Chunks or a Dask array"
LIMITED = "size_min or size_max"
CUSTOM = "a kf.Metric"

# Every metric works on dense rows in memory, with or without size limits.
EXCLUDES = {
    SPARSE: {"manhattan", CUSTOM, LIMITED},
    STREAMED: {"manhattan", CUSTOM, LIMITED},
}


def require(storage: str, feature: str) -> None:
    """`feature` is a metric's name, CUSTOM or LIMITED."""
    if feature in EXCLUDES[storage]:
        named = feature if feature in (CUSTOM, LIMITED) else f"metric={feature!r}"
        raise ValueError(f"{named} does not work with {storage}; it needs a dense array in memory")
