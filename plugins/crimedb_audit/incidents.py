"""What is wrong in a table of incidents."""

from typing import Annotated, Any

import numpy as np

import crimedb
from crimedb_audit import tallies


class Findings(crimedb.Summary, notes=False):
    finding: crimedb.Texts
    count: crimedb.Integers
    share: crimedb.Numbers
    examples: Annotated[Any, crimedb.SqlType("VARCHAR[]")]
    detail: crimedb.Texts


@crimedb.table_function
def audit_incidents(source: crimedb.Relation) -> crimedb.Query[Findings]:
    """List what is wrong in a table of incidents, one row for each finding.

    It looks for duplicates, missing and placeholder locations, dates and times heaped on a
    placeholder, missing months, impossible delays, and values that couldn't be read. `count` is of
    rows, or of months for the findings about months. No rows means that nothing was found.

    Args:
        source: Incidents with any of the columns `incident_id, offence, occurred_at,
            occurred_until, reported_at, area, geom, flags`, as `read_incidents` gives them.

    Example:
        WITH incidents AS (
            SELECT i % 990 AS incident_id, TIMESTAMP '2024-01-01' + to_hours(i * 7) AS occurred_at,
                if(i % 50 = 0, NULL, ST_Point(i, i % 31)) AS geom
            FROM range(1000) t(i))
        FROM audit_incidents(incidents)
    """

    def judge(counted: Any) -> Findings:
        from crimedb_audit import findings

        found = findings.of(counted)
        return Findings(
            finding=np.array([each.name for each in found], object),
            count=np.array([each.count for each in found], np.int64),
            share=np.array([each.share for each in found], float),
            examples=[each.examples for each in found],
            detail=np.array([each.detail for each in found], object),
        )

    return crimedb.Query(tallies.query(source), then=judge)
