"""skysift: a passive radio drone detector.

Names load on first use, so that `import skysift` and `skysift --help` are quick.
"""

import lazy_loader

# Importing a package binds its name here, once. That is done now and undone, so that the name is the function's.
__import__("skysift.locate")
del globals()["locate"]

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
