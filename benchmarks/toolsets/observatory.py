"""Night-desk scripts of a made-up observatory."""


def make_tools():
    """Build the tools afresh."""
    names = {"pale heron": "VX-2291", "ember knot": "VX-7408", "tinker's lamp": "VX-5163"}
    catalog = {
        "VX-2291": {"type": "planetary nebula", "dist_pc": 740, "mag": {"V": 11.62, "B": 12.37}},
        "VX-7408": {"type": "globular cluster", "dist_pc": 2850, "mag": {"V": 8.94, "B": 9.71}},
        "VX-5163": {"type": "cataclysmic variable", "dist_pc": 215, "mag": {"V": 14.28, "B": 14.53}},
    }
    runs = {
        "r118": {"obj": "VX-2291", "tel": "T2", "frames": 23, "exp_s": 140},
        "r245": {"obj": "VX-7408", "tel": "T5", "frames": 37, "exp_s": 45},
        "r362": {"obj": "VX-5163", "tel": "T8", "frames": 58, "exp_s": 75},
    }
    scopes = {
        "T2": {"name": "Harrowgate Reflector", "aperture_cm": 183, "site": "Kelvash"},
        "T5": {"name": "Little Marlo", "aperture_cm": 67, "site": "Orrimont"},
        "T8": {"name": "Brindle Survey Camera", "aperture_cm": 129, "site": "Pendrath"},
    }
    weather = {"kelvash": (1.37, 26, 41), "orrimont": (0.83, 17, 64), "pendrath": (2.16, 52, 78)}
    polls = []

    def resolve(name):
        """Common name of a sky object -> its catalogue id."""
        key = name.lower().removeprefix("the ")
        if key not in names:
            raise ValueError(f"unresolved: {name}")
        return names[key]

    def cat(obj: str):
        """Catalogue entry (type, distance in parsecs) for a catalogue id like VX-0000."""
        return {k: v for k, v in catalog[obj.upper()].items() if k != "mag"}

    def mag(obj: str, band: str = "V") -> float:
        """Apparent magnitude of catalogue id `obj`. `band` is V (visual) or B (blue)."""
        return catalog[obj.upper()]["mag"][band.upper()]

    def obslog(obj: str = "") -> list:
        """Last night's runs: run id, object, telescope id, frame count, seconds per frame.

        Pass a catalogue id to see that object's runs only.
        """
        return [{"run": k, **r} for k, r in runs.items() if obj.upper() in ("", r["obj"])]

    def telinfo(tel: str):
        """Name, aperture and site of the telescope with id `tel`."""
        return dict(scopes[tel.upper()])

    def wx(site: str) -> str:
        """Current seeing, wind and humidity at a named site."""
        polls.append(site)
        if len(polls) == 1:
            raise TimeoutError("weather mast did not answer in time")
        return "seeing {} arcsec; wind {} km/h; humidity {}%".format(*weather[site.lower()])

    def pc2ly(pc: float) -> int:
        """Parsecs -> light years, to the nearest whole one."""
        return round(pc * 3.26156)

    return [resolve, cat, mag, obslog, telinfo, wx, pc2ly]


TOOLS = make_tools()
