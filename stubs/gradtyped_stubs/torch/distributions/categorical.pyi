from . import Categorical
