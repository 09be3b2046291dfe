from ._algebra import *
from ._pointwise import *
from .func import vmap
from .serialization import save
