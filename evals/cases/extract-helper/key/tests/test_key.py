from unittest import mock

import contacts


def test_cleans():
    assert contacts.normalise(" MailTo:A@example.org ") == "a@example.org"


def test_both_use_it():
    book = {}
    with mock.patch.object(contacts, "normalise", lambda address: "same"):
        contacts.add(book, "a", "Desk")
        assert contacts.find(book, "b") == "Desk"
