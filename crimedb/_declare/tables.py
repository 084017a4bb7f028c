"""Table arguments as a function over columns receives them."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Protocol, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

Decoded = TypeVar("Decoded")


class Packed(Protocol):
    """All the rows of a table argument, of which a `Table` is one group's."""

    @property
    def name(self) -> str: ...
    @property
    def column_names(self) -> dict[str, str]: ...
    @property
    def all_columns(self) -> Any: ...
    @property
    def cache(self) -> dict[object, object]: ...
    @property
    def row_numbers(self) -> NDArray[np.int64]: ...
    @property
    def groups(self) -> object | None: ...
    def describe(self, rows: NDArray[np.intp]) -> str: ...
    def is_argument(self, name: str, rows: NDArray[np.intp]) -> bool: ...


class AnyOrder:
    """In `Annotated[Table, ...]`: the rows may arrive in any order, and have no numbers.

    A large table is then read on all threads, and neither sorted nor copied, so its arrays may be
    read-only. No result may depend on the order.
    """


class MayBeEmpty:
    """In `Annotated`, on a table of fixed columns: with no rows it is None, and no error."""


class Table:
    """A table argument. The column arguments after it are expressions over it.

    For a table whose columns have fixed names, subclass this and annotate them: they become
    attributes.

    Attributes:
        name: The argument's name.
        n_dropped: How many rows were left out for a missing value.
    """

    def __init__(self, packed: Packed, positions: NDArray[np.intp], n_dropped: int) -> None:
        self.name = packed.name
        self.n_dropped = n_dropped
        self.positions = positions
        self._packed = packed

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def is_grouped(self) -> bool:
        """Whether these rows are one of the groups that `by` makes."""
        return self._packed.groups is not None

    @property
    def row_numbers(self) -> NDArray[np.int64]:
        """Each row's place in the input, for output that keeps the user's order."""
        return self._packed.row_numbers[self.positions]

    def on_all_rows(self, rows: ArrayLike, values: NDArray[Any]) -> NDArray[Any]:
        """Spread the values of some rows over all, with NaN, or None for text, in the others."""
        blank = None if values.dtype.kind in "OU" else np.nan
        whole = np.full((len(self), *values.shape[1:]), blank)
        whole[np.asarray(rows)] = values
        return whole

    def describe(self, rows: ArrayLike) -> str:
        """Name rows, given as a mask or as positions, for a message: "2 rows (id 7, 31)"."""
        return self._packed.describe(self.positions[np.asarray(rows)])


class Frame(Table):
    """A table argument that brings all its columns, missing values included."""

    @cached_property
    def columns(self) -> Any:
        """The rows, as an Arrow table."""
        return self._packed.all_columns.take(self.positions)

    @property
    def names(self) -> list[str]:
        return list(self._packed.column_names.values())

    @property
    def other_names(self) -> list[str]:
        """The columns that don't merely repeat another argument, such as a weight or an id."""
        return [name for name in self.names if not self._packed.is_argument(name, self.positions)]

    def find(self, name: str) -> str | None:
        """A column's own spelling, since SQL ignores case."""
        return self._packed.column_names.get(name.lower())

    def decoded(self, name: str, decode: Callable[[Any], Decoded]) -> Decoded:
        """`decode` of a whole Arrow column, once for all groups. Index it by `positions`."""
        cache = self._packed.cache
        if (name, decode) not in cache:
            cache[name, decode] = decode(self._packed.all_columns[name])
        return cast(Decoded, cache[name, decode])
