import torch
from gradtyped_stubs import check_state, forget, part_of, state_for, update_weights, weights_of

class Optimizer:
    _weights = _parameters = _state = None

    def __init__(self, params, *arguments, **options):
        self.param_groups, self.defaults = part_of(None), part_of(None)
        # Autograd does not see the writes of a fused kernel.
        if "fused" not in options:
            self._weights, self._parameters = weights_of(params), params

    @property
    def state(self):
        self._state = None  # The code may move it.
        return part_of(None)

    def step(self, closure=None):
        check_state(self._parameters, self._state)
        if closure is None:
            update_weights(self._weights)
            return None
        with torch.enable_grad():
            loss = closure()
        forget(closure)  # It may run any number of times.
        return loss

    def zero_grad(self, set_to_none=True): ...
    def state_dict(self): ...
    def load_state_dict(self, state_dict):
        self._state = state_for(self._parameters)

    def add_param_group(self, param_group): ...

class ASGD(Optimizer): ...
class Adadelta(Optimizer): ...
class Adafactor(Optimizer): ...
class Adagrad(Optimizer): ...
class Adam(Optimizer): ...
class AdamW(Optimizer): ...
class Adamax(Optimizer): ...
class LBFGS(Optimizer): ...
class Muon(Optimizer): ...
class NAdam(Optimizer): ...
class RAdam(Optimizer): ...
class RMSprop(Optimizer): ...
class Rprop(Optimizer): ...
class SparseAdam(Optimizer): ...

class SGD(Optimizer):
    def __init__(self, params, lr=1e-3, momentum=0, *arguments, **options):
        super().__init__(params, **options)
        self._has_state = momentum != 0

    def load_state_dict(self, state_dict):
        if self._has_state:
            super().load_state_dict(state_dict)
