class JavaScriptMutator:
    pass
