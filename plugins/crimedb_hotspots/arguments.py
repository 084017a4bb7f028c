"""The argument types that the declarations share."""

from typing import Annotated

import crimedb
from crimedb import Range

Alpha = Annotated[float, Range(above=0, below=1)]
Amounts = Annotated[crimedb.Numbers, Range(at_least=0)]
Draws = Annotated[int, Range(at_least=1, at_most=1_000_000)]
Metres = Annotated[float, Range(above=0)]
