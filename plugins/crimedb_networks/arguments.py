"""The types that the declarations share."""

from typing import Annotated, Any, Literal

import crimedb
from crimedb import Range, RefuseMissing

Method = Literal["tabu", "hill_climbing", "hc", "k2", "tan", "pc"]
ScoreName = Literal["bic", "aic", "bdeu", "k2"]
Prior = Annotated[float, Range(at_least=0)]
Count = Annotated[int, Range(at_least=0)]
Bins = Annotated[int, Range(at_least=2, at_most=100)]
MaxStates = Annotated[int, Range(at_least=2, at_most=1000)]
Names = Annotated[Any, crimedb.SqlType("VARCHAR[]")]


class EdgeTable(crimedb.Table):
    parent: Annotated[crimedb.Texts, RefuseMissing]
    child: Annotated[crimedb.Texts, RefuseMissing]


Edges = Annotated[EdgeTable, crimedb.MayBeEmpty]


class NetworkRow(crimedb.Model):
    score: float
    score_type: str
    variables: int
    edges: int
    parameters: int
