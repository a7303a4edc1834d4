"""Matplotlib figures. `zshrink.plot` exports the public ones."""
