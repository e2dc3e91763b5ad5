def vowels(text):
    raise NotImplementedError
