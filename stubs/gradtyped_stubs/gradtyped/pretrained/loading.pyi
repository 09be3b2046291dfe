from gradtyped_stubs import any_instance

def load(source, family=None, **options):
    return _as_the_file_says() if family is None else any_instance(family)

def _as_the_file_says(): ...
