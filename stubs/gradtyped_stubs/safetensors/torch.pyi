from gradtyped_stubs.weights import note_saved, saved_in

def save_file(tensors, filename, metadata=None):
    note_saved(tensors, filename)

def save_model(model, filename, *arguments, **options):
    note_saved(None, filename)

def load_file(filename, device="cpu"):
    return saved_in(filename)
