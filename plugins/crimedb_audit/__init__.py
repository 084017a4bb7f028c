"""Audits: what is wrong in a table of incidents, and what a join would lose."""

from collections.abc import Callable
from typing import Any

import crimedb
from crimedb_audit import joins


@crimedb.hookimpl
def crimedb_functions() -> list[Callable[..., Any]]:
    return [joins.audit_join]
