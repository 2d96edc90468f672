"""dasbench: which decoder writes the most human-like summaries, and is the difference real?"""

from pkgutil import extend_path

__path__ = extend_path(__path__, __name__)
