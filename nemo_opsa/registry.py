"""Named parts that another package can add to through entry points."""

from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Generic, TypeVar

from nemo_opsa.errors import InputError, suggest

T = TypeVar("T")


class Registry(Generic[T]):
    """Finds a part by name, and imports it only then. Built-in parts are given as `module:attribute`."""

    def __init__(self, noun: str, group: str, builtins: dict[str, str]) -> None:
        self._noun = noun
        self._group = group
        self._builtins = builtins
        self._loaded: dict[str, T] = {}

    def register(self, name: str, part: T) -> None:
        self._loaded[name] = part

    def names(self) -> list[str]:
        return sorted({*self._builtins, *self._loaded, *entry_points(group=self._group).names})

    def check(self, name: str) -> None:
        """Raise `InputError` for an unknown name, without importing anything."""
        if name not in self.names():
            raise self._unknown(name)

    def __getitem__(self, name: str) -> T:
        if name not in self._loaded:
            self._loaded[name] = self._load(name)
        return self._loaded[name]

    def _load(self, name: str) -> T:
        if name in self._builtins:
            return resolve_name(self._builtins[name])
        for entry_point in entry_points(group=self._group, name=name):
            return entry_point.load()
        raise self._unknown(name)

    def _unknown(self, name: str) -> InputError:
        return InputError(f"Unknown {self._noun} '{name}'. {suggest(name, self.names())}")
