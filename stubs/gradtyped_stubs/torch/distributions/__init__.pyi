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

class Normal(_Distribution):
    def __init__(self, loc, scale, validate_args=None):
        self.loc, self.scale = self.mean, self.stddev = broadcast_all(loc, scale)
        super().__init__(self.loc + self.scale)

    def entropy(self):
        return self.scale.log()

class Beta(_Distribution):
    def __init__(self, concentration1, concentration0, validate_args=None):
        first, second = broadcast_all(concentration1, concentration0)
        super().__init__(first + second)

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
