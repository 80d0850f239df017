"""Workshop helpers. Made-up data."""


def make_tools():
    cars = {
        "KV19ZRT": {"model": "Tarn Estate", "miles": 68412, "job": 5107},
        "BD62QLM": {"model": "Pico Hatch", "miles": 91377, "job": 5122},
        "HX70WNA": {"model": "Brugg Van", "miles": 43859, "job": 5140},
    }
    jobs = {
        5107: {"desc": "clutch swap", "mech": "rk", "hrs": 6, "pn": "CL-204"},
        5122: {"desc": "no charge to battery", "mech": "jo", "hrs": 3, "pn": "AL-771"},
        5140: {"desc": "coolant leak", "mech": "su", "hrs": 4, "pn": "WP-390"},
    }
    parts = {
        "CL-204": {"desc": "clutch kit", "gbp": 238, "sup": "S3"},
        "AL-771": {"desc": "alternator", "gbp": 187, "sup": "S8"},
        "WP-390": {"desc": "water pump", "gbp": 94, "sup": "S3"},
    }
    mechs = {
        "rk": {"nm": "Rudi Kesterby", "rate": 57},
        "jo": {"nm": "Juno Orlisk", "rate": 63},
        "su": {"nm": "Sef Umbrell", "rate": 49},
    }
    sups = {"S3": {"nm": "Fenwhistle Spares", "lead_days": 11}, "S8": {"nm": "Voltmoor", "lead_days": 16}}
    shelves = {"main": {"CL-204": 14, "AL-771": 27, "WP-390": 33}, "annex": {"CL-204": 41, "AL-771": 52, "WP-390": 0}}
    hits = []

    def car(reg):
        """Car by number plate: model, miles, open job."""
        return dict(cars[reg.upper().replace(" ", "")])

    def job(no: int):
        """Job card: work, mechanic, hours, part no."""
        return dict(jobs[int(no)])

    def part(pn: str) -> dict:
        """Part desc, price, supplier."""
        return dict(parts[pn.upper()])

    def mech(initials):
        """Mechanic's name and hourly rate."""
        return dict(mechs[initials.lower()])

    def vendor(code: str) -> dict:
        """Supplier name + delivery time."""
        return dict(sups[code.upper()])

    def stk(pn: str, loc: str = "main") -> int:
        """Units in stock. loc: main or annex."""
        hits.append(pn)
        if len(hits) == 1:
            raise ConnectionResetError("stock db: conn reset")
        return shelves[loc.lower()][pn.upper()]

    def quote(hrs: float, rate: float, extra: float = 0) -> float:
        """hrs * rate, plus extra for parts."""
        return hrs * rate + extra

    return [car, job, part, mech, vendor, stk, quote]


TOOLS = make_tools()
