from .modules.container import ModuleDict, ModuleList, ParameterDict, ParameterList, Sequential
from .modules.linear import Identity, Linear
from .modules.module import Module
