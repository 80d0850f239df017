"""A made-up lending library: camelCase names, nested and list results."""

from typing import TypedDict


class Contact(TypedDict):
    email: str
    postcode: str


class Member(TypedDict):
    memberId: str
    contact: Contact
    homeBranch: str


class Loan(TypedDict):
    isbn: str
    daysOverdue: int


class Book(TypedDict):
    title: str
    authorId: str
    pageCount: int


class Author(TypedDict):
    fullName: str
    birthYear: int
    country: str


class Branch(TypedDict):
    street: str
    dailyFine: float


_MEMBERS = {
    "okafor": Member(memberId="M-12", contact=Contact(email="ok@mail.example", postcode="LS6"), homeBranch="Eastgate"),
    "lindqvist": Member(memberId="M-47", contact=Contact(email="li@mail.example", postcode="YO1"), homeBranch="Quay"),
    "moreau": Member(memberId="M-83", contact=Contact(email="mo@mail.example", postcode="HX7"), homeBranch="Eastgate"),
}
_LOANS = {
    "M-12": [Loan(isbn="978-0412", daysOverdue=6)],
    "M-47": [Loan(isbn="978-0777", daysOverdue=14), Loan(isbn="978-0093", daysOverdue=3)],
    "M-83": [Loan(isbn=isbn, daysOverdue=0) for isbn in ("978-0093", "978-0412", "978-0777")],
}
_BOOKS = {
    "978-0412": Book(title="Salt Harbour", authorId="A5", pageCount=312),
    "978-0777": Book(title="The Ninth Orchard", authorId="A9", pageCount=488),
    "978-0093": Book(title="Glass Weather", authorId="A2", pageCount=157),
}
_AUTHORS = {
    "A5": Author(fullName="Ines Varga", birthYear=1961, country="Hungary"),
    "A9": Author(fullName="Tomas Quill", birthYear=1948, country="Ireland"),
    "A2": Author(fullName="Mei Sorrel", birthYear=1983, country="Canada"),
}
_BRANCHES = {"eastgate": Branch(street="Mill Lane", dailyFine=0.25), "quay": Branch(street="Dock Road", dailyFine=0.4)}


def searchMember(surname: str) -> Member:
    """Look up a library member by surname."""
    return _MEMBERS[surname.lower()]


def listLoans(memberId: str) -> list[Loan]:
    """The books that a member has on loan."""
    return _LOANS[memberId]


def bookDetails(isbn: str) -> Book:
    """Catalogue entry for a book."""
    return _BOOKS[isbn]


def authorProfile(authorId: str) -> Author:
    """Biographical facts about an author."""
    return _AUTHORS[authorId]


def branchInfo(branchName: str) -> Branch:
    """Address and fines of a library branch."""
    return _BRANCHES[branchName.lower()]


TOOLS = [searchMember, listLoans, bookDetails, authorProfile, branchInfo]
