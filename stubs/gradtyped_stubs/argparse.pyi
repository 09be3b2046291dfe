from types import SimpleNamespace as Namespace
