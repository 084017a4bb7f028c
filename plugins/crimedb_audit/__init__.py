"""Audits: what is wrong in a table of incidents, and what a join would lose."""

from collections.abc import Callable
from typing import Any

import crimedb
from crimedb_audit import incidents, joins


@crimedb.hookimpl
def crimedb_functions() -> list[Callable[..., Any]]:
    return [incidents.audit_incidents, joins.audit_join]
