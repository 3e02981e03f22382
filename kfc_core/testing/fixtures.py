"""The part of the kit that needs pytest."""

from collections.abc import Callable, Iterator
from types import SimpleNamespace

import pytest

from kfc_core.hookspecs import hookimpl
from kfc_core.registry import catalog
from kfc_core.registry.discovery import load_plugin, normalise
from kfc_core.registry.specs import PluginError, Spec
from kfc_core.testing.suite import Check, checks_for


def conformance(distribution: str) -> Callable[[Check], None]:
    """Return a pytest test that runs every check on all that a distribution declares.

    In a test file, write ``test_conformance = conformance("kfc-mine")``. A check that fails
    because an earlier one does is skipped, so that each fault is reported once.
    """

    @pytest.mark.parametrize("check", checks_for(distribution), ids=str)
    def test_conformance(check: Check) -> None:
        if check.failure:
            if cause := next((needed for needed in check.needs if needed.failure), None):
                pytest.skip(f"It depends on {cause}, which fails.")
            pytest.fail(str(check.failure), pytrace=False)

    return test_conformance


@pytest.fixture
def core_only() -> Iterator[None]:
    """Hide the installed plugins, and forget the names that the test registers."""
    with catalog.replaced(catalog.plugins()[:1]):
        yield


@pytest.fixture
def add_plugin() -> Iterator[Callable[..., None]]:
    """Give a function ``add_plugin(*specs, distribution="throwaway")``, undone after the test.

    A spec's target may be the class itself. The names exist in this process only.
    """

    def add(*specs: Spec, distribution: str = "throwaway") -> None:
        def hook(name: str) -> Callable[[], list[Spec]]:
            return hookimpl(lambda: [spec for spec in specs if spec.hook == name])

        module = SimpleNamespace(**{spec.hook: hook(spec.hook) for spec in specs})
        plugin = load_plugin(normalise(distribution), "", lambda: module)
        if plugin.error:
            raise PluginError(plugin.error)
        catalog.add(plugin)

    with catalog.replaced(catalog.plugins()):
        yield add
