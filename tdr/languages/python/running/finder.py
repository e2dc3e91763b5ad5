class PythonRunnerFinder:
    pass
