"""How much of this estimate should I believe?

zshrink learns a prior from a field's z-values, shrinks single results with it, and reports
power, exaggeration and the odds of replication.
"""

import lazy_loader

__version__ = "0.4.0"

# The public names are listed in __init__.pyi and load on first use, so that a command pays
# only for the libraries it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
