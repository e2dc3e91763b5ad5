class PythonCoverageRules:
    pass
