from .function import Function
