"""Tools over a made-up medical practice: pydantic models with the field names of a JSON API."""

from pydantic import BaseModel


class Vitals(BaseModel):
    weightKg: float
    heightCm: int


class Patient(BaseModel):
    mrn: str
    fullName: str
    primaryDoctor: str
    vitals: Vitals


class Clinician(BaseModel):
    displayName: str
    specialty: str
    roomCode: str


class Room(BaseModel):
    wing: str
    floor: int


class Prescription(BaseModel):
    drug: str
    tabletsPerDay: int
    days: int
    active: bool


class Medication(BaseModel):
    genericName: str
    mgPerTablet: int


PATIENTS = [
    Patient(mrn="M-2041", fullName="Ines Varga", primaryDoctor="ST-7", vitals=Vitals(weightKg=63.5, heightCm=171)),
    Patient(mrn="M-3377", fullName="Tomas Okafor", primaryDoctor="ST-12", vitals=Vitals(weightKg=88.0, heightCm=184)),
    Patient(mrn="M-5109", fullName="Mei Lindqvist", primaryDoctor="ST-30", vitals=Vitals(weightKg=54.0, heightCm=158)),
]
STAFF = {
    "ST-7": Clinician(displayName="Dr Haddad", specialty="rheumatology", roomCode="R14"),
    "ST-12": Clinician(displayName="Dr Petrenko", specialty="nephrology", roomCode="R52"),
    "ST-30": Clinician(displayName="Dr Abara", specialty="dermatology", roomCode="R09"),
}
ROOMS = {"R14": Room(wing="Juniper", floor=6), "R52": Room(wing="Larch", floor=11), "R09": Room(wing="Rowan", floor=4)}
PRESCRIPTIONS = {
    "M-2041": [
        Prescription(drug="DX-81", tabletsPerDay=3, days=28, active=True),
        Prescription(drug="DX-19", tabletsPerDay=1, days=10, active=False),
    ],
    "M-3377": [Prescription(drug="DX-44", tabletsPerDay=4, days=21, active=True)],
    "M-5109": [
        Prescription(drug="DX-19", tabletsPerDay=2, days=14, active=True),
        Prescription(drug="DX-44", tabletsPerDay=5, days=9, active=True),
        Prescription(drug="DX-81", tabletsPerDay=1, days=30, active=False),
    ],
}
FORMULARY = {
    "DX-81": Medication(genericName="velorafen", mgPerTablet=125),
    "DX-19": Medication(genericName="tarnizole", mgPerTablet=40),
    "DX-44": Medication(genericName="obrelatin", mgPerTablet=85),
}


def searchPatients(query: str) -> list[Patient]:
    """Returns the patients whose name contains the query."""
    return [p for p in PATIENTS if query.lower() in p.fullName.lower()]


def getClinician(staffId: str) -> Clinician:
    """Returns a doctor's profile.

    :param staffId: staff identifier, e.g. ST-1
    """
    if staffId not in STAFF:
        raise ValueError(f"404: clinician {staffId} not found")
    return STAFF[staffId]


def getRoom(code: str) -> Room:
    """Returns where a consulting room is.

    :param code: room code
    """
    if code not in ROOMS:
        raise ValueError(f"404: room {code} not found")
    return ROOMS[code]


def listPrescriptions(patientId: str, includeExpired: bool = False) -> list[Prescription]:
    """Returns a patient's current prescriptions.

    :param patientId: the patient's medical record number
    :param includeExpired: also return the prescriptions that have ended
    """
    if patientId not in PRESCRIPTIONS:
        raise ValueError(f"404: patient {patientId} not found")
    return [p for p in PRESCRIPTIONS[patientId] if p.active or includeExpired]


def getMedication(drugCode: str) -> Medication:
    """Returns a drug's entry in the formulary.

    :param drugCode: formulary code, e.g. DX-10
    """
    if drugCode not in FORMULARY:
        raise ValueError(f"404: medication {drugCode} not found")
    return FORMULARY[drugCode]


def kgToPounds(kg: float) -> float:
    """Converts kilograms to pounds, to one decimal place."""
    return round(kg * 2.20462, 1)


TOOLS = [searchPatients, getClinician, getRoom, listPrescriptions, getMedication, kgToPounds]
