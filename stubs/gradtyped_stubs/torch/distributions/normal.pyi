from . import Normal
