"""Show an estimator's members in a notebook, through scikit-learn's public diagram."""

from collections.abc import Callable
from typing import Any

from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils import estimator_html_repr


class _StandIn(BaseEstimator):
    """Has the members as parameters, which is all that ``estimator_html_repr`` draws."""

    def __init__(self, model: Any) -> None:
        self.model = model
        public = {key: item for key, item in vars(model).items() if not key.startswith("_")}
        self.__dict__.update({key: item for key, item in public.items() if key.endswith("_")})

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        parts = self.model._diagram_parts()
        own = self.model.get_params(deep=False).items()
        return parts | {key: item for key, item in own if key not in (*parts, "estimators")}

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return repr(self.model)


class MemberDiagram:
    """Answers Jupyter with a diagram that has a box for each of ``_diagram_parts()``."""

    def _diagram_html(self) -> str:
        return estimator_html_repr(type(type(self).__name__, (_StandIn,), {})(self))

    @property
    def _repr_html_(self) -> Callable[[], str]:
        if get_config()["display"] != "diagram":
            raise AttributeError("_repr_html_ exists only with set_config(display='diagram').")
        return self._diagram_html

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        html = {"text/html": self._diagram_html()} if hasattr(self, "_repr_html_") else {}
        return {"text/plain": repr(self), **html}
