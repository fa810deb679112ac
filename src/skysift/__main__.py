"""Lets `python -m skysift` run the command line."""

from skysift.cli import main

main()
