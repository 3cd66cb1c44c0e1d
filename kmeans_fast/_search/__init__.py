"""Where the iterations start: the plain starts, and the stages of the default search."""
