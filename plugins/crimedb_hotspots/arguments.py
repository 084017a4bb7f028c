"""The argument types that the declarations share."""

from typing import Annotated

from crimedb import Range

Draws = Annotated[int, Range(at_least=1, at_most=1_000_000)]
