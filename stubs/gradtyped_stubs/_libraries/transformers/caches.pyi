"""A cache holds keys and values for one batch. Their number is not followed."""

from gradtyped_stubs import part_of, surely
from gradtyped_stubs.nn import some_size

class DynamicCache:
    def __init__(self, *arguments, **options):
        self._batch = None

    def update(self, key_states, value_states, *arguments, **options):
        if surely(self._batch is not None):
            assert value_states.shape[0] == self._batch, (
                f"cannot add {value_states} to a cache that holds a batch of {self._batch}"
            )
        self._batch, length = value_states.shape[0], some_size()
        return tuple(
            states.amax(-2, True).expand(*states.shape[:-2], length, states.shape[-1]).contiguous()
            for states in (key_states, value_states)
        )

    def get_seq_length(self, *arguments):
        return some_size()

    def __getattr__(self, name):
        self._batch = None  # Its layers may be edited, reordered or repeated.
        return part_of(None)

    def __getitem__(self, layer):
        return self.layers
