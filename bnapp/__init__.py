"""Bayesian networks: exact answers, explained. The public names are listed in `__init__.pyi`."""

import lazy_loader

__version__ = "0.1.0"

# Names load on first use, so that no page or command pays for libraries that it does not need.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
