from gradtyped_stubs.batching import batched, jacobian, traced, unbatched

def vmap(func, in_dims=0, out_dims=0, randomness="error", *, chunk_size=None):
    def mapped(*args, **kwargs):
        rows, size = unbatched(args, in_dims)
        return batched(func(*rows, **kwargs), size, out_dims)

    return mapped

def jacrev(func, argnums=0, has_aux=False, **options):
    def derivative(*args, **kwargs):
        result = func(*traced(args), **kwargs)
        inputs = args[argnums] if isinstance(argnums, int) else tuple(args[i] for i in argnums)
        return (jacobian(result[0], inputs), result[1]) if has_aux else jacobian(result, inputs)

    return derivative

jacfwd = grad = jacrev

def hessian(func, argnums=0):
    return jacrev(jacrev(func, argnums), argnums)
