from ._pointwise import *
