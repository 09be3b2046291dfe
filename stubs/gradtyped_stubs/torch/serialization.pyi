def save(obj, f, *args, **kwargs):
    pass
