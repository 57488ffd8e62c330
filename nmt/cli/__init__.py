"""The commands. Each parses, calls and prints, and imports what is heavy only when it runs."""

import time

STARTED = time.monotonic()  # `train.max_time` bounds the whole command, imports included
