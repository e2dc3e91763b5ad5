def _field(text):
    return '"' + text.replace('"', '""') + '"' if set(text) & set(',"\r\n') else text


def row(fields):
    return ",".join(map(_field, fields))
