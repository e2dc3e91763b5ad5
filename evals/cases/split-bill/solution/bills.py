def split(cents, people):
    if people < 1:
        raise ValueError("nobody to pay")
    share, left = divmod(cents, people)
    return [share + (n < left) for n in range(people)]
