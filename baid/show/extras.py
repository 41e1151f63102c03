"""Libraries that a plain install leaves out."""

import importlib
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import the module, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        library = module.partition(".")[0]
        message = f"This needs {library}. Install it, or run pip install '.[{extra}]' in baid's source folder."
        raise ModuleNotFoundError(message, name=error.name) from error
