"""Faults that a `processes.Process` arms before its command starts."""

import ctypes
import os
import resource
import signal
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass
class KillAtWrite:
    """Report the moments just before and after each file is put in place, and die at the one of this number."""

    number: int | None
    seen: int = 0

    def __call__(self):
        sys.addaudithook(self.watch)

    def watch(self, event, details):
        if event in ("os.rename", "os.remove") and str(details[0]).endswith(".tmp"):
            name = Path(details[0]).name[1:].rsplit(".", 2)[0]
            print("write:", "before" if event == "os.rename" else "after", name, file=sys.stderr)
            if self.seen == self.number:
                os.kill(os.getpid(), signal.SIGKILL)
            self.seen += 1


@dataclass
class LimitFiles:
    """As on a full disk, a write past this size is cut short, and the next one fails."""

    size: int

    def __call__(self):
        resource.setrlimit(resource.RLIMIT_FSIZE, (self.size, self.size))


def drop_privileges():
    """Root gives up its capabilities, and so has to respect permissions."""
    header, nothing = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    assert ctypes.CDLL(None).capset(header, nothing) == 0


def forbid_pickles_and_network():
    def watch(event, details):
        if event == "pickle.find_class" and sys._getframe(1).f_globals["__name__"].startswith("numba."):
            return  # Numba's store of the machine code that it compiled itself.
        if event in ("pickle.find_class", "socket.connect", "socket.getaddrinfo", "socket.sendto"):
            print("Forbidden:", event, details, file=sys.stderr, flush=True)
            os._exit(3)

    sys.addaudithook(watch)
