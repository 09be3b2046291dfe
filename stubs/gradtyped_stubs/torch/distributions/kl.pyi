from . import kl_divergence
