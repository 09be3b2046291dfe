def per_axis(value, dims):
    return tuple(value) if isinstance(value, (tuple, list)) else (value,) * dims

def size_of(x, dims):
    assert x.ndim == dims + 2, f"expects a grid with {dims} spatial dims, got shape {x.shape}"
    return x.shape[2:]

def _windows(length, kernel, stride):
    assert length >= kernel, f"has kernel {kernel}, which does not fit in spatial size {length}"
    assert (length - kernel) % stride == 0, (
        f"has kernel {kernel} and stride {stride}, which do not tile spatial size {length}"
    )
    return (length - kernel) // stride + 1

def coarse_size(size, kernel_size, stride):
    return [_windows(size[axis], kernel, stride[axis]) for axis, kernel in enumerate(kernel_size)]

def fine_size(size, kernel_size, stride):
    return [(size[axis] - 1) * stride[axis] + kernel for axis, kernel in enumerate(kernel_size)]
