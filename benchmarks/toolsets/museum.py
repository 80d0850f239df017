"""The catalogue of a made-up museum."""

from typing import NamedTuple, TypedDict


class Work(TypedDict):
    title: str
    made_by: str
    completed: int
    hangs_in: str


class Maker(TypedDict):
    name: str
    born: int
    birthplace: str
    taught_by: str | None


class Gallery(NamedTuple):
    name: str
    step_free_entrance: str
    closes_at: str


def make_tools():
    works = {
        "ACC.114": Work(title="The Salt Ferry", made_by="mk-31", completed=1887, hangs_in="R12"),
        "ACC.267": Work(title="Winter Beekeeper", made_by="mk-58", completed=1923, hangs_in="R15"),
        "ACC.352": Work(title="Blue Scaffold", made_by="mk-74", completed=1961, hangs_in="R21"),
    }
    makers = {
        "mk-31": Maker(name="Aurel Vintersk", born=1841, birthplace="Skarnholm", taught_by=None),
        "mk-58": Maker(name="Isaude Merrowin", born=1869, birthplace="Port Ellery", taught_by="mk-31"),
        "mk-74": Maker(name="Calix Dornavel", born=1904, birthplace="Upper Tessaly", taught_by="mk-58"),
    }
    galleries = {
        "R12": Gallery("Tidewater Hall", "Rope Lane", "17:15"),
        "R15": Gallery("Lantern Room", "Quince Court", "18:45"),
        "R21": Gallery("Foundry Gallery", "Cinder Street", "20:10"),
    }
    stops = {"ACC.114": 735, "ACC.267": 482, "ACC.352": 916}

    def entry(register, key):
        if key not in register:
            raise KeyError(f"{key} is not in the register")
        return register[key]

    def accession_numbers_matching(words: str) -> list[str]:
        """Accession numbers of the works whose title contains some words.

        Parameters
        ----------
        words : str
            A title, or part of one.
        """
        return [number for number, work in works.items() if words.lower() in work["title"].lower()]

    def catalogue_entry_of(accession: str) -> Work:
        """What the catalogue says about a work.

        Parameters
        ----------
        accession : str
            An accession number, such as ACC.001.
        """
        return entry(works, accession.upper()).copy()

    def biography_of(artist_ref: str) -> Maker:
        """An artist's name, birth and teacher.

        Parameters
        ----------
        artist_ref : str
            A reference such as mk-01, not a name.
        """
        return entry(makers, artist_ref.lower()).copy()

    def about_gallery(room: str) -> Gallery:
        """A gallery's name, accessible entrance and closing time.

        Parameters
        ----------
        room : str
            A room code, such as R01.
        """
        return entry(galleries, room.upper())

    def audio_stop_for(accession: str, children: bool = False) -> int:
        """The number to key into the audio guide for a work.

        Parameters
        ----------
        accession : str
            The work's accession number.
        children : bool, optional
            Whether to use the children's tour.
        """
        return entry(stops, accession.upper()) - (317 if children else 0)

    def years_between(earlier: int, later: int) -> int:
        """How many years passed from one year to another."""
        return later - earlier

    return [accession_numbers_matching, catalogue_entry_of, biography_of, about_gallery, audio_stop_for, years_between]


TOOLS = make_tools()
