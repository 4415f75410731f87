from hypothesis import settings
from hypothesis.internal.conjecture import providers

settings.register_profile("long", derandomize=False, database=None, print_blob=True)

# Hypothesis also draws from the literals of whatever modules are loaded, so a seed alone would not replay a run.
providers._get_local_constants = lambda: providers._local_constants  # left empty
