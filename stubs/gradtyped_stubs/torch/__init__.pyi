from ._pointwise import *
from ._algebra import *
