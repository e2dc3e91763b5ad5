"""TDR works a queue of coding tasks unattended and lands only what it has proved.

    plan(text)      rate a piece of work and recommend a flow    -> Plan
    add(text)       queue it                                     -> Task
    run(task)       work one task to its end                     -> Task
    verify()        judge any change, with no model and no home  -> Evidence

The names in `__all__` are the whole public API; docs/reference/api.md describes them. Each is imported on first use.
"""

import sys
from importlib import import_module
from types import ModuleType

__all__ = ["Evidence", "Plan", "Task", "TdrError", "add", "plan", "run", "verify"]

TYPE_CHECKING = False  # importing `typing` would cost more than all the rest of this file
if TYPE_CHECKING:
    from tdr.api import Evidence, Plan, Task, TdrError, add, plan, run, verify


class _Verifier(ModuleType):
    """`tdr.verify` is both a subpackage and a public function, so the subpackage can be called."""

    @property
    def __wrapped__(self) -> object:  # for inspect.signature
        return import_module("tdr.api").verify

    def __call__(self, *arguments: object, **options: object) -> object:
        return import_module("tdr.api").verify(*arguments, **options)


class _Package(ModuleType):
    def __getattr__(self, name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'tdr' has no attribute {name!r}")
        return import_module("tdr.verify") if name == "verify" else getattr(import_module("tdr.api"), name)

    def __setattr__(self, name: str, value: object) -> None:
        if name == "verify" and type(value) is ModuleType:  # the import system binds the subpackage
            value.__class__ = _Verifier
        super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *__all__})


sys.modules[__name__].__class__ = _Package
