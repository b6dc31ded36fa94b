"""Judge simulated skin reflectance spectra against measured ones.

Public names load on first use, so that each command imports only the libraries it needs. `__init__.pyi` lists them,
for that loader and for type checkers alike.
"""

import lazy_loader

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
