"""The errors that crimedb raises, and the phrases that their messages share."""

import re
from collections.abc import Sequence

SHOWN_EXAMPLES = 5
# Up to this, the fourth powers that statistics need can't overflow.
LARGEST_NUMBER = 1e60


class Error(Exception):
    """The base of every crimedb error."""


class InputError(Error, ValueError):
    """The call is wrong, so the whole statement fails.

    The message is one sentence with the argument, the cause and the remedy. The core puts the
    function's name before it.
    """


class CannotAnalyzeError(InputError):
    """These rows can't support the analysis.

    Under `by` the group gets NULLs, with the message in `notes`, and the other groups go on.
    """


class NoCompleteRowsError(CannotAnalyzeError):
    """No row has all of a formula's values. A function that applies a model may go on."""


class PluginError(Error, TypeError):
    """A plugin's declaration or result is wrong."""


class CancelledError(Error):
    """The user pressed Ctrl-C."""

    def __init__(self) -> None:
        super().__init__("interrupted")


class PluginWarning(UserWarning):
    """An installed plugin could not be loaded."""


def check_limit(size: float, limit: int, what: str, remedy: str) -> None:
    """Refuse a job that is too large. Call this before allocating for it."""
    if size > limit:
        raise InputError(f"this needs {size:,.0f} {what} and the limit is {limit:,}; {remedy}")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[object], limit: int = SHOWN_EXAMPLES) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(map(str, names[:limit])) + more


def examples(first: Sequence[object], total: int) -> str:
    """List a few of `total` things, for a message that has already counted them."""
    shown = ", ".join(str(item) for item in first[:SHOWN_EXAMPLES])
    return f"{shown}, ..." if total > SHOWN_EXAMPLES else shown


def explain(error: Exception) -> str:
    """An error's message, less DuckDB's excerpt of the SQL, whose lines are not the user's."""
    message = re.sub(r"\s*\nLINE \d+:.*", "", str(error), flags=re.DOTALL)
    # DuckDB puts this before an error that comes after a result's first rows.
    message = re.sub(r"\A.*closed pending query result\nError: ", "", message)
    return message.removeprefix("Invalid Input Error: ").strip()
