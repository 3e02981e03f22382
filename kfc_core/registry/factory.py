"""The public face of the registry."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any, TypeVar

from kfc_core.registry import catalog
from kfc_core.registry.params import Param
from kfc_core.registry.resolver import resolve
from kfc_core.registry.specs import API_VERSION, CombinerSpec

Class = TypeVar("Class", bound=type)


class CombinerFactory:
    """List, inspect and create combiners by name.

    Its methods are static. A name is an installed combiner's, or ``"distribution:name"`` where two
    distributions offer it.

    See Also
    --------
    CStep : Creates a combiner by name, fits it and checks its answers.
    CombinerSpec : Declares a combiner in a package.

    Examples
    --------
    >>> from kfc_core import CombinerFactory
    >>> CombinerFactory.supports("mean", "regression")
    True
    >>> CombinerFactory.create("mean").predict([[1.0, 2.0, 6.0]])
    array([3.])
    """

    @staticmethod
    def available() -> list[str]:
        """Return every combiner's name, sorted."""
        return catalog.names(CombinerSpec)

    @staticmethod
    def available_by_category(category: str) -> list[str]:
        """Return the sorted names of the combiners of one category."""
        return catalog.names(CombinerSpec, category)

    @staticmethod
    def supports(name: str, category: str) -> bool:
        """Whether a combiner of this name is declared for this category."""
        return any(category in spec.categories for spec in catalog.named(CombinerSpec, name))

    @staticmethod
    def spec(name: str, *, category: str | None = None) -> CombinerSpec:
        """Return a combiner's declaration, without importing its code."""
        return catalog.find(CombinerSpec, name, category)

    @staticmethod
    def create(name: str, /, *, category: str | None = None, **params: Any) -> Any:
        """Return a new combiner, with its parameters checked against its declaration.

        Parameters
        ----------
        name : str
            The combiner's name.
        category : str, optional
            The task, for a combiner that serves both or a name that two categories share.
        **params
            Its parameters. ``random_state`` and ``n_jobs`` reach it only if it takes them.
        """
        takes = catalog.find(CombinerSpec, name, category).defaults()
        unused = {"random_state", "n_jobs"} - takes.keys()
        params = {key: value for key, value in params.items() if key not in unused}
        return resolve(CombinerSpec, name, params, category=category or params.get("task"))

    @staticmethod
    def register(name: str, categories: str | Collection[str]) -> Callable[[Class], Class]:
        """Return a class decorator that names a combiner, for scripts and notebooks.

        The name wins over an installed one, and may be registered again. It exists in this process
        only: with ``n_jobs``, pass an instance instead.

        Parameters
        ----------
        name : str
            What to write in ``combiner=``.
        categories : str or set of str
            ``"classification"``, ``"regression"``, ``"quantiles"``, or a plugin's own.
        """

        def decorate(cls: Class) -> Class:
            spec = CombinerSpec(
                name=name,
                target=cls,
                categories=categories,
                api=API_VERSION,
                summary=inspect.cleandoc(cls.__doc__ or "").partition("\n")[0],
                distribution=catalog.REGISTERED,
            )
            catalog.register(replace(spec, params={key: Param("") for key in spec.defaults()}))
            return cls

        return decorate
