class JavaScriptLinter:
    pass
