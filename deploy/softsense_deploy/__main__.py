"""`python -m softsense_deploy` is the `softsense` command."""

from softsense_deploy.cli import main

main(prog_name="softsense")
