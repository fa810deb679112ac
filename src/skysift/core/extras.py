"""Optional libraries."""

from importlib.util import find_spec

from skysift.core.errors import SkysiftError


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Refuse at once, and say what to install, unless all the modules are there. None is imported."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise SkysiftError(
            f'{purpose} needs {missing[0]}; where skysift is installed, run: pip install "skysift[{extra}]"'
        )
