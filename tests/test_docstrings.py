"""Every public class documents itself as scikit-learn's do, and has its place in the reference."""

import dataclasses
import inspect
import re
from typing import Protocol

import pytest
from kfc_quantify import BasePolicy
from sitegen import reference

import kfc_core

CLASSES = {path: item for path, item in reference.public().items() if inspect.isclass(item)}


def sections(cls):
    """Return the sections of the class's own docstring, by title."""
    parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(cls.__doc__ or ""), flags=re.M)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def described(section):
    """Return the names in a section that have a description below them."""
    entries = re.findall(r"^([\w*, ]+?)(?: : .*)?\n +\S", section, re.M)
    return {name.strip("* ") for entry in entries for name in entry.split(",")}


@pytest.mark.parametrize("cls", CLASSES.values(), ids=CLASSES)
def test_a_class_describes_its_parameters_and_has_an_example(cls):
    own = sections(cls)
    ours = getattr(cls.__init__, "__module__", "").startswith("kfc_")
    takes = set(inspect.signature(cls).parameters) if ours else set()
    names = described(own.get("Parameters", ""))
    assert names <= takes
    if dataclasses.is_dataclass(cls):  # a record, which users only read
        names |= described(own.get("Attributes", ""))
    if "fields are those of `CombinerSpec`" not in cls.__doc__:
        assert not {name for name in takes - names if not name.startswith("_")}
    # What users fit or subclass. Records, protocols, results and small values need neither.
    if BasePolicy in cls.__mro__[1:]:  # users name a policy to EoQ, and never call it
        return
    if kfc_core.BaseTieBreaker in cls.__bases__:  # users name a tie rule, and never call it
        return
    if (hasattr(cls, "fit") or inspect.isabstract(cls)) and Protocol not in cls.__bases__:
        assert ">>> " in own.get("Examples", "")
        assert "See Also" in own


def test_the_reference_keeps_the_authors_names_apart():
    pages = dict(reference.pages())
    for path in reference.public():
        assert f"{path}.md" in pages
        assert (f"({path}.md)" in pages["index.md"]) != (f"({path}.md)" in pages["authors.md"])
        if path.rpartition(".")[0] == "kfc_core":
            assert (path.partition(".")[2] in dir(kfc_core)) == (
                f"({path}.md)" in pages["index.md"]
            )
    assert "[KFCClassifier]" in pages["index.md"]
    assert "[BaseCombiner]" in pages["authors.md"]
