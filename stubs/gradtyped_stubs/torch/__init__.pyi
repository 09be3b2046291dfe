from ._algebra import *
from ._pointwise import *
from .amp import GradScaler
from .func import vmap
from .serialization import load, save
