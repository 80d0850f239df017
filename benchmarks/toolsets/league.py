"""Tools over a made-up football league: a quick script with terse names, plain dicts and one unreliable feed."""

clubs = {
    "harwick": {"code": "HRW", "coach": "Odile Marsh", "ground": "g3", "record": {"won": 14, "drawn": 5, "lost": 7}},
    "pellam": {"code": "PEL", "coach": "Rafa Quist", "ground": "g8", "record": {"won": 9, "drawn": 11, "lost": 6}},
    "dunmoor": {"code": "DUN", "coach": "Sami Brandt", "ground": "g5", "record": {"won": 17, "drawn": 2, "lost": 7}},
}
grounds = {
    "g3": {"name": "Tanner Park", "seats": 18400, "ticket_price": 22},
    "g8": {"name": "Saltmarsh Road", "seats": 9650, "ticket_price": 17},
    "g5": {"name": "Kiln Lane", "seats": 27300, "ticket_price": 31},
}
squads = {
    "HRW": [("Ekwueme", "forward", 19), ("Sorley", "midfielder", 8), ("Baptiste", "keeper", 0)],
    "PEL": [("Novak", "forward", 12), ("Ishikawa", "forward", 15), ("Traore", "keeper", 1)],
    "DUN": [("Castellan", "midfielder", 23), ("Whitlock", "defender", 4), ("Ruiz", "keeper", 0)],
}
games = {
    101: {"home": "Harwick", "away": "Pellam", "score": {"home": 3, "away": 1}, "referee": "Lowell"},
    102: {"home": "Dunmoor", "away": "Harwick", "score": {"home": 2, "away": 5}, "referee": "Anand"},
    103: {"home": "Pellam", "away": "Dunmoor", "score": {"home": 0, "away": 4}, "referee": "Fairbairn"},
}
crowds = {101: 16212, 102: 25048, 103: 8731}


def club(name: str) -> dict:
    """club info: code, coach, ground (an id) and record (won, drawn, lost)"""
    return clubs[name.lower()]


def stadium(sid: str):
    """stadium by id"""
    return grounds[sid]


def roster(team_code: str, pos: str | None = None) -> list[dict]:
    """players (surname, pos, goals) for a 3-letter team code. pos filters: keeper, defender, midfielder or forward"""
    return [{"surname": s, "pos": p, "goals": g} for s, p, g in squads[team_code.upper()] if pos in (None, p)]


def match_info(n: int) -> dict:
    """match by number -> {home, away, score: {home, away}, referee}"""
    return games[n]


def points(w: int, d: int) -> int:
    """league points for w wins and d draws"""
    return 3 * w + d


def make_tools():
    warmed_up = False

    def attendance(match_no: int) -> int:
        """how many people came to a match"""
        nonlocal warmed_up
        if not warmed_up:
            warmed_up = True
            raise ConnectionError("turnstile feed dropped the connection, try again")
        return crowds[match_no]

    return [club, stadium, roster, match_info, points, attendance]


TOOLS = make_tools()
