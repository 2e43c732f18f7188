"""What to catch where stored or received bytes are decoded."""

import msgspec

# msgspec has no error of its own for deep nesting, nor in older releases for bad UTF-8.
UNDECODABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)  # noqa: TID251
