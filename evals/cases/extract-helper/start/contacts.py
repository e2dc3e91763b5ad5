def add(book, address, name):
    book[address.strip().lower().removeprefix("mailto:")] = name


def find(book, address):
    return book.get(address.strip().lower().removeprefix("mailto:"))
