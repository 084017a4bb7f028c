"""Put names and values into SQL so that text stays text."""

import datetime
import decimal
import numbers
import os
from collections.abc import Mapping


def identifier(name: str) -> str:
    """Quote the name of a column or table."""
    return '"' + name.replace('"', '""') + '"'


def literal(value: object) -> str:
    """Write a Python value as a SQL constant."""
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).lower()
        case str():
            # The parser ends a statement at a NUL character.
            parts = ["'" + part.replace("'", "''") + "'" for part in value.split("\0")]
            return parts[0] if len(parts) == 1 else f"({' || chr(0) || '.join(parts)})"
        case os.PathLike():
            return literal(os.fspath(value))
        case numbers.Integral():
            return f"({value})" if value < 0 else str(value)
        case numbers.Real() | decimal.Decimal():
            return f"CAST('{float(value)!r}' AS DOUBLE)"
        case datetime.datetime():
            return f"{'TIMESTAMPTZ' if value.tzinfo else 'TIMESTAMP'} '{value.isoformat()}'"
        case datetime.date():
            return f"DATE '{value.isoformat()}'"
        case Mapping():
            fields = (f"{literal(str(key))}: {literal(item)}" for key, item in value.items())
            return "{" + ", ".join(fields) + "}"
        case list() | tuple():
            return "[" + ", ".join(literal(item) for item in value) + "]"
        case _ if hasattr(type(value), "tolist"):  # NumPy's and pandas's arrays and scalars
            return literal(value.tolist())  # type: ignore[attr-defined]
    raise TypeError(f"a {type(value).__name__} can't be written as a SQL constant")
