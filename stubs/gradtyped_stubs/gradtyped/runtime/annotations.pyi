from jaxtyping import *
