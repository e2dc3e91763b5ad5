class JavaScriptCoverageRules:
    pass
