"""`python <this file> PYTEST_ARGUMENTS`, with the request as JSON on standard input, where no test can read it."""

import importlib
import json
import os
import sys

if __name__ == "__main__":
    request = json.load(sys.stdin)
    sys.path[0], name = os.path.split(os.path.dirname(os.path.abspath(__file__)))
    importlib.import_module(name)
    os.chdir(request["folder"])
    sys.path[0] = os.getcwd()  # as `python -m pytest` has it
    measure = importlib.import_module(f"{name}.cover").Measure(request) if request["cover"] else None
    importlib.import_module(f"{name}.record").main(request, measure)
