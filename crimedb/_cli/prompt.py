"""The shell's line editor."""

import importlib.metadata
from pathlib import Path

import click
from prompt_toolkit import PromptSession
from prompt_toolkit.enums import DEFAULT_BUFFER
from prompt_toolkit.filters import has_focus
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.lexers import PygmentsLexer
from prompt_toolkit.styles import Style
from pygments.lexers.sql import PostgresLexer

from crimedb import _script
from crimedb._cli.completion import SqlCompleter
from crimedb._cli.shell import Shell

HISTORY = "~/.crimedb_history"
# The terminal's own colours, which suit both dark and light backgrounds.
STYLE = Style.from_dict(
    {
        "pygments.keyword": "ansigreen bold",
        "pygments.literal.string": "ansiyellow",
        "pygments.literal.number": "ansicyan",
        "pygments.comment": "ansibrightblack",
        "pygments.operator": "ansidefault",
        "pygments.error": "ansidefault",
    }
)


def interact(shell: Shell, database: str) -> None:
    """Read and run until the user leaves. An error or Ctrl-C ends only the statement."""
    session: PromptSession[str] = PromptSession(
        "crimedb> ",
        multiline=True,
        prompt_continuation="    ...> ",
        lexer=PygmentsLexer(PostgresLexer),
        style=STYLE,
        completer=SqlCompleter(shell),
        complete_while_typing=False,
        history=_history(),
        key_bindings=_enter_runs_complete_input(),
    )
    place = "in memory, so nothing is kept" if database == ":memory:" else f"on {database}"
    print(f"crimedb {importlib.metadata.version('crimedb')} {place}. Type .help for help.")
    while True:
        try:
            text = session.prompt()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
        try:
            shell.run(_with_dot(text))
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
        except click.ClickException as error:
            error.show()


def _with_dot(text: str) -> str:
    """Take the words that a newcomer tries first for the commands that they mean."""
    word = text.strip().removesuffix(";").lower()
    return f".{word}" if word in ("help", "exit", "quit") else text


def _history() -> History:
    path = Path(HISTORY).expanduser()
    try:
        # Queries can name victims and addresses, so the file is private.
        path.touch(mode=0o600)
    except OSError:
        return InMemoryHistory()
    return FileHistory(path)


def _enter_runs_complete_input() -> KeyBindings:
    bindings = KeyBindings()

    @bindings.add("enter", filter=has_focus(DEFAULT_BUFFER))
    def enter(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.complete_state and buffer.complete_state.current_completion:
            buffer.complete_state = None
        elif _with_dot(buffer.text).lstrip().startswith(".") or _script.is_complete(buffer.text):
            buffer.validate_and_handle()
        else:
            buffer.insert_text("\n")

    return bindings
