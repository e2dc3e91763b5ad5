def normalise(address):
    return address.strip().lower().removeprefix("mailto:")


def add(book, address, name):
    book[normalise(address)] = name


def find(book, address):
    return book.get(normalise(address))
