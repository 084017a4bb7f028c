"""The argument types that the declarations share."""

from typing import Annotated

import crimedb
from crimedb import Range

Alpha = Annotated[float, Range(above=0, below=1)]
Amounts = Annotated[crimedb.Numbers, Range(at_least=0)]
Counts = Annotated[crimedb.Integers, Range(at_least=0)]
