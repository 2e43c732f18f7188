"""Set the agent up as a service, and pack it for boxes with no internet.

This runs before any dependency is installed, so it imports only the standard library and click.
`selftest` and `downloads` are the exceptions, and are never imported on the way to installing.
"""
