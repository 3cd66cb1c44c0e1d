"""Stochastic steps: each centre is a fading average of the batches' rows (Sculley, 2010)."""

from kmeans_fast._block import Block, Tally
from kmeans_fast._types import Centers


class RunningMeans:
    """For the metrics whose centres are means. It pickles, and holds no rows."""

    def __init__(self, centers: Centers) -> None:
        self.centers = centers
        self.tally: Tally | None = None

    def learn(self, batch: Block, memory: float) -> float:
        """Move towards a batch, where the past keeps the share `memory` of its weight.

        Returns the batch's inertia before the move, and leaves the batch labelled.
        """
        news = batch.tally(self.centers, None, batch.labelled(self.centers), True)
        inertia = news.inertia
        if self.tally is not None:
            self.tally.fade(memory)
            news = self.tally.merge(news)
        self.tally, self.centers = news, news.update(self.centers)
        return inertia
