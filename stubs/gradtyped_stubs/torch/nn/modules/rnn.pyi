import torch
from gradtyped_stubs.nn import is_packed, recurrent, recurrent_cell
from torch.nn import Module, Parameter
from torch.nn.utils.rnn import _packed

def _run(rnn, input, hx, batch_first):
    width = rnn.weight_hh_l0.shape[1]
    widths = (width, rnn.hidden_size) if rnn.mode == "LSTM" else (width,)
    directions = 2 if rnn.bidirectional else 1
    return recurrent(input, hx, rnn.weight_ih_l0, widths, rnn.num_layers, directions, batch_first)

class RNNBase(Module):
    def __init__(
        self,
        mode,
        input_size,
        hidden_size,
        num_layers=1,
        bias=True,
        batch_first=False,
        dropout=0.0,
        bidirectional=False,
        proj_size=0,
        device=None,
        dtype=None,
    ):
        assert input_size > 0 and hidden_size > 0, "needs an input_size and a hidden_size above 0"
        self.mode, self.input_size, self.hidden_size = mode, input_size, hidden_size
        self.num_layers, self.bias, self.batch_first = num_layers, bias, batch_first
        self.dropout, self.bidirectional, self.proj_size = dropout, bidirectional, proj_size
        rows = (4 if mode == "LSTM" else 3 if mode == "GRU" else 1) * hidden_size
        width = proj_size if proj_size else hidden_size
        self.weight_ih_l0 = Parameter(torch.empty((rows, input_size), device=device, dtype=dtype))
        self.weight_hh_l0 = Parameter(torch.empty((rows, width), device=device, dtype=dtype))

    def forward(self, input, hx=None):
        if not is_packed(input):
            return _run(self, input, hx, self.batch_first)
        output, state = _run(self, input._padded, hx, False)
        return _packed(output), state

    def flatten_parameters(self, *args): ...
    reset_parameters = check_input = check_hidden_size = check_forward_args = flatten_parameters
    get_expected_hidden_size = permute_hidden = flatten_parameters

class RNN(RNNBase):
    def __init__(self, input_size, hidden_size, num_layers=1, nonlinearity="tanh", *args, **kwargs):
        self.nonlinearity = nonlinearity
        mode = "RNN_RELU" if nonlinearity == "relu" else "RNN_TANH"
        super().__init__(mode, input_size, hidden_size, num_layers, *args, **kwargs)

class LSTM(RNNBase):
    def __init__(self, *args, **kwargs):
        super().__init__("LSTM", *args, **kwargs)

class GRU(RNNBase):
    def __init__(self, *args, **kwargs):
        super().__init__("GRU", *args, **kwargs)

class RNNCellBase(Module):
    def __init__(self, input_size, hidden_size, bias, num_chunks, device=None, dtype=None):
        def weight(*shape):
            return Parameter(torch.empty(shape, device=device, dtype=dtype))

        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias
        rows = num_chunks * hidden_size
        self.weight_ih, self.weight_hh = weight(rows, input_size), weight(rows, hidden_size)
        self.bias_ih, self.bias_hh = (weight(rows), weight(rows)) if bias else (None, None)

    def forward(self, input, hx=None):
        return recurrent_cell(input, hx, self.weight_ih, (self.hidden_size,))

    def reset_parameters(self): ...

class RNNCell(RNNCellBase):
    def __init__(
        self, input_size, hidden_size, bias=True, nonlinearity="tanh", device=None, dtype=None
    ):
        super().__init__(input_size, hidden_size, bias, 1, device, dtype)
        self.nonlinearity = nonlinearity

class GRUCell(RNNCellBase):
    def __init__(self, input_size, hidden_size, bias=True, device=None, dtype=None):
        super().__init__(input_size, hidden_size, bias, 3, device, dtype)

class LSTMCell(RNNCellBase):
    def __init__(self, input_size, hidden_size, bias=True, device=None, dtype=None):
        super().__init__(input_size, hidden_size, bias, 4, device, dtype)

    def forward(self, input, hx=None):
        return recurrent_cell(input, hx, self.weight_ih, (self.hidden_size, self.hidden_size))
