"""The argument and result types that the declarations share."""

from typing import Annotated

import crimedb
from crimedb import Range, RefuseMissing

Labels = Annotated[crimedb.Keys, RefuseMissing]
Zone = Annotated[crimedb.Integers, crimedb.ValuesOf("constraints.zone")]


class Constraints(crimedb.Table):
    # A row that was left out would count as zero, so nothing may be missing.
    zone: Labels
    variable: Labels
    category: Labels
    count: Annotated[crimedb.Numbers, RefuseMissing, Range(at_least=0, at_most=10**12)]
