from hypothesis import settings

settings.register_profile("long", derandomize=False, database=None, print_blob=True)
