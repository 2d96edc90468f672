"""Finding plug-ins by name. Nothing is imported until it is asked for."""

import dataclasses
import importlib.util
import inspect
import sys
from collections.abc import Callable
from functools import cache
from importlib.metadata import EntryPoints, entry_points
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from dasbench.errors import DasbenchError, unknown
from dasbench.plugins.settings import Plugin
from dasbench.storage import file_fingerprint, fingerprint

Contract = TypeVar("Contract", bound=Plugin)
Registered = TypeVar("Registered", bound=type[Plugin])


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
        except Exception as error:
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
        return plugin


def register(name: str) -> Callable[[Registered], Registered]:
    """Make a decoder, task or metric class known under `name`, with no package and no entry point."""

    def add(plugin: Registered) -> Registered:
        for registry in Registry.kinds:
            if issubclass(plugin, registry.contract):
                if name in _installed(registry.group).names:
                    raise DasbenchError(f"A {registry.kind} named '{name}' is installed. Pick another name.")
                registry.registered[name] = plugin
                return plugin
        raise DasbenchError(f"'{name}' must subclass dasbench.Decoder, dasbench.Task or dasbench.Metric.")

    return add


def load_plugin_file(path: str | Path) -> None:
    """Run a Python file, so that the classes it decorates with `register` become known."""
    path = Path(path)
    spec = importlib.util.spec_from_file_location(f"dasbench_plugin_{path.stem}", path)
    if spec is None or not path.is_file():
        raise DasbenchError(f"There is no Python file at {path}. Give --plugin the path of a .py file.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        # Compiled from source: cached bytecode can outlive an edit made within the same second.
        exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    except Exception as error:
        raise DasbenchError(f"The plug-in file {path} failed to load: {error!r}.") from error


def code_fingerprint(plugin: type[Plugin]) -> str:
    """Changes when a file that defines the plug-in is edited, or any file of a third party's package."""
    files: set[Path] = set()
    bytecode: list[str] = []
    for base in plugin.__mro__:
        if not issubclass(base, Plugin) or base.__module__.startswith("dasbench.plugins."):
            continue
        package = base.__module__.partition(".")[0]
        file = getattr(sys.modules.get(base.__module__), "__file__", None)
        if file is None or not Path(file).is_file():  # defined in a notebook or at the prompt
            methods = [method for method in vars(base).values() if inspect.isfunction(method)]
            bytecode += [_describe_code(method.__code__) for method in methods]
            continue
        files.add(Path(file))
        if package != "dasbench":
            for folder in getattr(sys.modules.get(package), "__path__", []):
                files.update(Path(folder).rglob("*.py"))
    return fingerprint(sorted(map(file_fingerprint, files)), bytecode)


def _describe_code(value: object) -> str:
    if inspect.iscode(value):
        return repr((value.co_code, value.co_names, [_describe_code(part) for part in value.co_consts]))
    return repr(value)
