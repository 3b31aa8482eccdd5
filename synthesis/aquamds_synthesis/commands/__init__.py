"""Subcommands of `aquamds`."""
