from ._algebra import *
from ._pointwise import *
