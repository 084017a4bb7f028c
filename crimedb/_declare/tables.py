"""Table arguments as a function over columns receives them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


class Table:
    """A table argument. The column arguments after it are expressions over it.

    For a table whose columns have fixed names, subclass this and annotate them: they become
    attributes.

    Attributes:
        n_dropped: How many rows were left out for a missing value.
        row_numbers: Each row's place in the input, for output that keeps the user's order.
    """

    row_numbers: Any

    def __init__(self, size: int, n_dropped: int, describe: Callable[[Any], str]) -> None:
        self.n_dropped = n_dropped
        self._size = size
        self._describe = describe

    def __len__(self) -> int:
        return self._size

    def describe(self, rows: ArrayLike) -> str:
        """Name the rows where a mask is true, for a message: "2 rows (id 7, 31)"."""
        return self._describe(np.flatnonzero(rows))


class Frame(Table):
    """A table argument that brings all its columns, missing values included.

    Attributes:
        columns: An Arrow table.
    """

    columns: Any
