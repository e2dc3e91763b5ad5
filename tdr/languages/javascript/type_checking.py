class TypeScriptChecker:
    pass
