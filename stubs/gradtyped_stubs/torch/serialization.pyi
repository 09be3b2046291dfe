from gradtyped_stubs.weights import note_saved, saved_in

def save(obj, f, *args, **kwargs):
    note_saved(obj, f)

def load(f, *args, **kwargs):
    return saved_in(f)
