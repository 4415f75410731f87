"""Times a script without its imports. Usage: after_imports.py modules times script argument...

It first imports the modules that the file `modules` lists, and afterwards lists there all that the script has needed.
"""

import runpy
import sys
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path

modules, times = map(Path, sys.argv[1:3])
for name in modules.read_text().split() if modules.exists() else ():
    with suppress(ImportError):  # a name that some other module makes up
        import_module(name)

sys.argv = sys.argv[3:]
started, spent = time.monotonic(), time.process_time()
runpy.run_path(str(Path(__file__).with_name(f"{sys.argv[0]}.py")), run_name="__main__")
times.write_text(f"{time.monotonic() - started} {time.process_time() - spent}")
modules.write_text("\n".join(sys.modules))
