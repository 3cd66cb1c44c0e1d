"""The result of `choose_k`."""

from dataclasses import dataclass

lazy from matplotlib.axes import Axes

from kmeans_fast._base.pickling import Picklable
from kmeans_fast._base.table import Table
from kmeans_fast._fit import Fit
from kmeans_fast._model import KMeansModel
lazy from kmeans_fast.plot._diagnostics import draw_choice


@dataclass(frozen=True, eq=False, repr=False)
class Choice(Picklable):
    """The best k, and the evidence for it, as `choose_k` returns them. It prints as its table.

    Attributes
    ----------
    best_k : int
        The chosen number of clusters.
    fit : Fit
        The clustering at the best k.
    models : dict of int to KMeansModel
        The model for each k.
    table : Table
        A row for each k, and a column for each index. NaN marks where an index has no value.
    index : str
        The name of the index that made the choice.
    at_edge : bool
        Whether a k beyond the range might be better.

    Examples
    --------
    >>> import kmeans_fast as kf
    >>> X = [1, 2, 3, 21, 22, 23, 41, 42, 43]
    >>> choice = kf.choose_k(X, range(2, 6), random_state=0)
    >>> choice.best_k, choice.fit.sizes.tolist(), choice.at_edge
    (3, [3, 3, 3], False)
    >>> choice.table["k"]
    array([2, 3, 4, 5])
    """

    fit: Fit
    models: dict[int, KMeansModel]
    table: Table
    index: str
    at_edge: bool

    @property
    def best_k(self) -> int:
        """The chosen number of clusters.

        Returns
        -------
        int
            The k of `fit`.

        Examples
        --------
        >>> import kmeans_fast as kf
        >>> X = [1, 2, 3, 21, 22, 23, 41, 42, 43]
        >>> choice = kf.choose_k(X, range(2, 6), random_state=0)
        >>> choice.best_k
        3
        """
        return self.fit.k

    def plot(self, ax: "Axes | None" = None) -> "Axes":  # noqa: UP037 (Matplotlib is optional.)
        """Draw the index against k, with the inertia on a second axis and the best k marked.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default, a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The axes of the index.

        Raises
        ------
        ImportError
            If Matplotlib is not installed.

        Examples
        --------
        >>> import kmeans_fast as kf
        >>> X = [1, 2, 3, 21, 22, 23, 41, 42, 43]
        >>> choice = kf.choose_k(X, range(2, 6), random_state=0)
        >>> choice.plot().get_xlabel()
        'k'
        """
        return draw_choice(self.table, self.index, self.best_k, self.at_edge, ax)

    def __repr__(self) -> str:
        return repr(self.table)

    def _repr_html_(self) -> str:
        return self.table._repr_html_()
