"""Starts the worker. Its arguments are modules to import."""

from fxreduce_worker.server.main import main

main()
