"""One file for each subcommand of `mercer`, which `cli/app.py` lists.

A command imports the library inside its function, so that `mercer --help` need not wait for it.
"""
