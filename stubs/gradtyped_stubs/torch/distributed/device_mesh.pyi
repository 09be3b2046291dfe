from gradtyped_stubs import part_of, surely
from gradtyped_stubs.nn import some_size

class _Mesh:
    def __init__(self, shape, names):
        self.shape, self.mesh_dim_names = shape, names

    def __getitem__(self, name):
        return (
            _Mesh((self.size(name),), (name,)) if surely(isinstance(name, str)) else part_of(None)
        )

    def size(self, mesh_dim=None):
        if isinstance(mesh_dim, str):
            return self.shape[self.mesh_dim_names.index(mesh_dim)]
        if mesh_dim is None:
            return self.shape[0] if surely(len(self.shape) == 1) else some_size()
        return self.shape[mesh_dim]

def init_device_mesh(device_type, mesh_shape, *, mesh_dim_names=None, **options):
    return _Mesh(tuple(mesh_shape), mesh_dim_names)
