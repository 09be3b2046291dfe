import torch
from torch.distributions.utils import broadcast_all

class _Distribution:
    # `_batch` has the batch shape, and the dtype, device and gradient of the parameters.
    def __init__(self, batch):
        self._batch = batch * 1.0
        self.batch_shape = batch.shape
        self.event_shape = ()

    def rsample(self, sample_shape=()):
        return self._batch.expand((*sample_shape, *self._batch.shape)).clone()

    def sample(self, sample_shape=()):
        return self.rsample(sample_shape).detach()

    def log_prob(self, value):
        return self._batch - value

    def entropy(self):
        return self._batch.clone()

class _LocationScale(_Distribution):
    def __init__(self, loc, scale, validate_args=None):
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc + self.scale)

    def entropy(self):
        return self.scale.log()

class Normal(_LocationScale):
    def __init__(self, loc, scale, validate_args=None):
        super().__init__(loc, scale)
        self.mean, self.stddev = self.loc, self.scale

class Cauchy(_LocationScale): ...
class Gumbel(_LocationScale): ...
class Laplace(_LocationScale): ...

class _TwoParameters(_Distribution):
    def __init__(self, first, second):
        first, second = broadcast_all(first, second)
        super().__init__(first + second)

class LogNormal(_TwoParameters):
    def __init__(self, loc, scale, validate_args=None):
        super().__init__(loc, scale)

class Beta(_TwoParameters):
    def __init__(self, concentration1, concentration0, validate_args=None):
        super().__init__(concentration1, concentration0)

class Gamma(_TwoParameters):
    def __init__(self, concentration, rate, validate_args=None):
        super().__init__(concentration, rate)

class Uniform(_TwoParameters):
    def __init__(self, low, high, validate_args=None):
        super().__init__(low, high)

class _Rate(_Distribution):
    def __init__(self, rate, validate_args=None):
        super().__init__(*broadcast_all(rate))

class Exponential(_Rate): ...
class Poisson(_Rate): ...

class Bernoulli(_Distribution):
    def __init__(self, probs=None, logits=None, validate_args=None):
        super().__init__(*broadcast_all(logits if probs is None else probs))

class Categorical(_Distribution):
    def __init__(self, probs=None, logits=None, validate_args=None):
        self.probs = self.logits = (logits if probs is None else probs) * 1.0
        super().__init__(self.probs.sum(-1))

    def sample(self, sample_shape=()):
        return self.rsample(sample_shape).long()

    def log_prob(self, value):
        return self._batch - value.long()

class _OverVectors(_Distribution):
    # `_vector` has the batch shape and then the size of an event.
    def __init__(self, vector):
        self._vector = vector * 1.0
        super().__init__(self._vector.sum(-1))
        self.event_shape = vector.shape[-1:]

    def rsample(self, sample_shape=()):
        return self._vector.expand((*sample_shape, *self._vector.shape)).clone()

    def log_prob(self, value):
        return (self._vector * value).sum(-1)

class Dirichlet(_OverVectors):
    def __init__(self, concentration, validate_args=None):
        super().__init__(concentration)

class OneHotCategorical(_OverVectors):
    def __init__(self, probs=None, logits=None, validate_args=None):
        super().__init__(logits if probs is None else probs)

class OneHotCategoricalStraightThrough(OneHotCategorical): ...

class MultivariateNormal(_OverVectors):
    def __init__(
        self,
        loc,
        covariance_matrix=None,
        precision_matrix=None,
        scale_tril=None,
        validate_args=None,
    ):
        matrix = covariance_matrix if precision_matrix is None else precision_matrix
        matrix = matrix if scale_tril is None else scale_tril
        super().__init__(loc + torch.diagonal(matrix, 0, -2, -1))

class Independent:
    def __init__(self, base_distribution, reinterpreted_batch_ndims, validate_args=None):
        self.base_dist = base_distribution
        self._dims = tuple(range(-reinterpreted_batch_ndims, 0))
        self._batch = self._summed(base_distribution._batch)

    def _summed(self, tensor):
        return tensor.sum(self._dims) if self._dims else tensor

    def rsample(self, sample_shape=()):
        return self.base_dist.rsample(sample_shape)

    def sample(self, sample_shape=()):
        return self.base_dist.sample(sample_shape)

    def log_prob(self, value):
        return self._summed(self.base_dist.log_prob(value))

    def entropy(self):
        return self._summed(self.base_dist.entropy())

def kl_divergence(p, q):
    return p._batch + q._batch
