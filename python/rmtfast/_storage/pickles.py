"""Pickles that outlive a release: stable class names, and a version for each class's state."""

import copy
import sys
from collections.abc import Callable
from pkgutil import resolve_name
from types import ModuleType
from typing import Any, ClassVar, Self

# A pickle names a class by its module. These are the modules that a release wrote into pickles and
# that are gone, with the class that stands for each name in them now.
_MOVED: dict[str, dict[str, str]] = {
    "rmtfast._files": {},
    "rmtfast.estimators._calibration": {"Calibration": "rmtfast._calibration.Calibration"},
    "rmtfast._files.dataset": {"Dataset": "rmtfast.Dataset"},
    "rmtfast._sample.batched_path": {"BatchedPath": "rmtfast.RobustPath"},
    "rmtfast._sample.power_law": {"SubsampleCurve": "rmtfast._sample.subsamples.SubsampleCurve"},
}

Migration = Callable[[dict[str, Any]], None]


def renamed(old: str, new: str) -> Migration:
    return lambda attributes: attributes.update({new: attributes.pop(old)})


def added(**values: Any) -> Migration:
    return lambda attributes: attributes.update(values)


def require_known_format(kind: str, version: int, newest: int) -> None:
    if version > newest:
        raise ValueError(
            f"this {kind} was pickled in format {version}, but this rmtfast reads up to {newest}: "
            "upgrade rmtfast"
        )


class VersionedPickle:
    """Pickles its attributes with a format version.

    `_migrations[v - 1]` rewrites the attributes of version v, in place, as those of version v + 1.
    Attributes named in `_transient`, such as handles on core objects, are left out of a pickle;
    make them cached properties that rebuild themselves from the others. A class that holds rows of
    X takes them out in `_without_rows`. A copy keeps them.
    """

    _migrations: ClassVar[tuple[Migration, ...]] = ()
    _transient: tuple[str, ...] = ()

    def _without_rows(self) -> dict[str, Any]:
        """The attributes that a pickle holds in place of this object's own."""
        return {}

    def _lasting(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in self._transient}

    def _with_attributes(self, attributes: dict[str, Any]) -> Self:
        other = object.__new__(type(self))
        other.__setstate__({"format_version": 1 + len(self._migrations), "attributes": attributes})
        return other

    def __copy__(self) -> Self:
        return self._with_attributes(self._lasting())

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self._with_attributes(copy.deepcopy(self._lasting(), memo))

    def __getstate__(self) -> dict[str, Any]:
        replaced = self._without_rows()
        attributes = self._lasting() | replaced
        return {"format_version": 1 + len(self._migrations), "attributes": attributes}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # In version 1, some classes were stored as their bare attributes.
        version, attributes = state.get("format_version", 1), state.get("attributes", state)
        require_known_format(type(self).__name__, version, 1 + len(self._migrations))
        for migrate in self._migrations[version - 1 :]:
            migrate(attributes)
        vars(self).update(attributes)


def publish(package: str) -> None:
    """Name the classes of a package's `__all__` after it, so that their modules may move."""
    module = sys.modules[package]
    for name in module.__all__:
        if isinstance(public := vars(module).get(name), type):
            public.__module__ = package


def serve_moved_modules() -> None:
    """Python finds a module in `sys.modules` before it looks for a file."""
    for old, classes in _MOVED.items():
        module = sys.modules[old] = ModuleType(old)
        vars(module).update({name: resolve_name(new) for name, new in classes.items()})
