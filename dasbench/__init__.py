"""dasbench: which decoder writes the most human-like summaries, and is the difference real?

The public names are listed in `__init__.pyi`. Each is imported when it is first used.
"""

from pkgutil import extend_path

import lazy_loader

__path__ = extend_path(__path__, __name__)
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
