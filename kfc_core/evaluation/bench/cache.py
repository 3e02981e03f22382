"""Results kept on disk, for as long as the code that made them is unchanged."""

import hashlib
import io
import pickle
import sys
import uuid
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

import joblib

T = TypeVar("T")
_DIGEST = hashlib.sha256().digest_size


@dataclass(frozen=True)
class Key:
    """What a result is of, and a digest of the code behind it. New code overwrites the entry."""

    subject: str
    code: str

    def __add__(self, other: "Key") -> "Key":
        return Key(self.subject + other.subject, self.code + other.code)


class _Packages(pickle.Pickler):
    """Collects the top-level packages of the classes and functions that an object is made of."""

    def __init__(self) -> None:
        super().__init__(io.BytesIO())
        self.names: set[str] = set()

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, type | FunctionType):
            owners = getattr(item, "__mro__", [item])
            self.names |= {str(owner.__module__).partition(".")[0] for owner in owners}
        return NotImplemented


class Keys:
    """Makes keys, reading each package's source once."""

    def __init__(self) -> None:
        self._digests: dict[str, str] = {}

    def of(self, subject: Any, *packages: str) -> Key | None:
        """Return the key of an object and of these imported packages.

        It is None if the code cannot be told later: for a lambda, or a class from a notebook.
        """
        found = _Packages()
        try:
            found.dump(subject)
        except (pickle.PicklingError, AttributeError, TypeError):
            return None
        names = sorted({*found.names, *packages} - sys.stdlib_module_names)
        for name in set(names) - self._digests.keys():
            self._digests[name] = _digest(name)
        digests = [self._digests[name] for name in names]
        return Key(joblib.hash(subject), "".join(digests)) if all(digests) else None


def _digest(package: str) -> str:
    """Return a digest of an imported package's Python source, or "" if it has none to go by."""
    module = getattr(sys.modules.get(package), "__dict__", {})
    paths = [Path(module["__file__"])] if module.get("__file__") else []
    for folder in module.get("__path__", ()):
        paths += sorted(Path(folder).rglob("*.py"))
    if package == "__main__" or not paths or not paths[0].is_file():
        return ""
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def cached(folder: Path | None, key: Key | None, compute: Callable[[], T], anew: bool = False) -> T:
    """Return the stored result, or compute and store it. A stale or damaged file is replaced."""
    if folder is None or key is None:
        return compute()
    path = folder / joblib.hash(key.subject)

    def seal(payload: bytes) -> bytes:
        return hashlib.sha256(key.code.encode() + payload).digest()

    stored = path.read_bytes() if path.is_file() and not anew else b""
    if stored[:_DIGEST] == seal(stored[_DIGEST:]):
        return pickle.loads(stored[_DIGEST:])
    payload = pickle.dumps(result := compute())
    try:
        folder.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{uuid.uuid4().hex}")
        draft.write_bytes(seal(payload) + payload)
        draft.replace(path)
    except OSError as error:
        warnings.warn(f"Results cannot be kept in {folder}: {error.strerror}.", stacklevel=2)
    return result
