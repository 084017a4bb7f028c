from crimedb._cli.commands import main

__all__ = ["main"]
