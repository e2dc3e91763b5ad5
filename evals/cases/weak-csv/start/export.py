def row(fields):
    return ",".join(fields)
