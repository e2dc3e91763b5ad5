class JavaScriptSyntax:
    pass
