"""Finding plug-ins by name. Nothing is imported until it is asked for."""

import dataclasses
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Callable
from functools import cache
from importlib.metadata import EntryPoints, entry_points
from pathlib import Path
from typing import ClassVar, Generic, TypeVar
from weakref import WeakKeyDictionary

from dasbench.errors import DasbenchError, unknown
from dasbench.plugins.settings import Plugin
from dasbench.storage import file_fingerprint, fingerprint

Contract = TypeVar("Contract", bound=Plugin)
Registered = TypeVar("Registered", bound=type[Plugin])

_as_loaded: WeakKeyDictionary[type[Plugin], set[tuple[Path, str]]] = WeakKeyDictionary()


@cache
def _installed(group: str) -> EntryPoints:
    return entry_points(group=group)


class Registry(Generic[Contract]):
    """The plug-ins of one kind: those of the entry-point group `dasbench.<kind>s`, and registered ones."""

    kinds: ClassVar[list["Registry[Plugin]"]] = []

    def __init__(self, kind: str, contract: type[Contract]) -> None:
        self.kind = kind
        self.contract = contract
        self.group = f"dasbench.{kind}s"
        self.registered: dict[str, type[Contract]] = {}
        Registry.kinds.append(self)  # type: ignore[arg-type]

    def names(self) -> list[str]:
        return sorted({*_installed(self.group).names, *self.registered})

    def load(self, name: str) -> type[Contract]:
        if name in self.registered:
            return self.checked(name, self.registered[name])
        points = {point.value: point for point in _installed(self.group).select(name=name)}
        if not points:
            raise unknown(self.kind, name, self.names())
        if len(points) > 1:
            raise DasbenchError(f"The {self.kind} '{name}' is installed twice ({', '.join(points)}). Uninstall one.")
        ((where, point),) = points.items()
        try:
            plugin = point.load()
        except (Exception, SystemExit) as error:
            raise DasbenchError(
                f"The {self.kind} '{name}' ({where}) failed to load: {error!r}. Mend or uninstall it."
            ) from error
        if not (isinstance(plugin, type) and issubclass(plugin, self.contract)):
            raise DasbenchError(f"The {self.kind} '{name}' ({where}) must subclass dasbench.{self.contract.__name__}.")
        return self.checked(name, plugin)

    def checked(self, name: str, plugin: type[Contract]) -> type[Contract]:
        if missing := sorted(getattr(plugin, "__abstractmethods__", ())):
            raise DasbenchError(f"The {self.kind} '{name}' must define {', '.join(missing)}.")
        for field in dataclasses.fields(plugin):
            if field.default is field.default_factory:
                raise DasbenchError(f"The setting '{field.name}' of the {self.kind} '{name}' needs a default.")
        code_fingerprint(plugin)  # Notes the files as they are now.
        return plugin


def register(name: str) -> Callable[[Registered], Registered]:
    """Make a decoder, task or metric class known under `name`, with no package and no entry point."""
    if not isinstance(name, str):
        raise DasbenchError('`register` takes the name: write @dasbench.register("NAME").')

    def add(plugin: Registered) -> Registered:
        for registry in Registry.kinds:
            if isinstance(plugin, type) and issubclass(plugin, registry.contract):
                if name in _installed(registry.group).names:
                    raise DasbenchError(f"A {registry.kind} named '{name}' is installed. Pick another name.")
                registry.registered[name] = plugin
                code_fingerprint(plugin)  # Notes the files as they are now.
                return plugin
        raise DasbenchError(f"'{name}' must subclass dasbench.Decoder, dasbench.Task or dasbench.Metric.")

    return add


def load_plugin_file(path: str | Path) -> None:
    """Run a Python file, so that the classes it decorates with `register` become known."""
    path = Path(path).expanduser()
    spec = importlib.util.spec_from_file_location(f"dasbench_plugin_{path.stem}", path)
    if spec is None or not path.is_file():
        raise DasbenchError(f"There is no Python file at {path}. Give --plugin the path of a .py file.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        # Compiled from source: cached bytecode can outlive an edit made within the same second.
        exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    except DasbenchError as error:
        raise DasbenchError(f"The plug-in file {path} failed to load. {error}") from error
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        where = f" at line {lines[-1]}" if lines else ""
        raise DasbenchError(f"The plug-in file {path} failed to load{where}: {error!r}. Mend it.") from error


def code_fingerprint(plugin: type[Plugin]) -> str:
    """Changes when a file that defines the plug-in is edited, or any file of a third party's package.

    It covers the files both as they are and as they were when loaded, so that what old code writes in a
    long-lived process never passes for the edited code's work.
    """
    files: set[tuple[Path, str]] = set()
    bytecode: list[str] = []
    for base in plugin.__mro__:
        if not issubclass(base, Plugin) or base.__module__.startswith("dasbench.plugins."):
            continue
        now = {(path, file_fingerprint(path)) for path in _files_of(base)}
        loaded = _as_loaded.setdefault(base, now)
        files |= now | loaded | {(path, file_fingerprint(path)) for path, _ in loaded - now if path.is_file()}
        if not loaded:  # defined in a notebook or at the prompt
            for name, value in vars(base).items():
                if inspect.isfunction(value) or isinstance(value, str | int | float | tuple):
                    bytecode += [name, _describe_code(getattr(value, "__code__", value))]
    return fingerprint(sorted(content for _, content in files), bytecode)


def _files_of(plugin: type[Plugin]) -> set[Path]:
    package = plugin.__module__.partition(".")[0]
    file = getattr(sys.modules.get(plugin.__module__), "__file__", None)
    if file is None or not Path(file).is_file():
        return set()
    folders = [] if package == "dasbench" else getattr(sys.modules.get(package), "__path__", [])
    return {Path(file), *(path for folder in folders for path in Path(folder).rglob("*.py") if path.is_file())}


def _describe_code(value: object) -> str:
    if inspect.iscode(value):
        return repr((value.co_code, value.co_names, [_describe_code(part) for part in value.co_consts]))
    return repr(value)
