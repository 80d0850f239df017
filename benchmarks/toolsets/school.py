"""A made-up school: untyped results."""

_PUPILS = {
    "noor": {"pupil_no": 3051, "form": "7B", "age": 12},
    "felix": {"pupil_no": 3177, "form": "9A", "age": 14},
    "sana": {"pupil_no": 3290, "form": "9A", "age": 15},
}
_FORMS = {"7B": {"tutor": "T-08", "room": "R14", "size": 26}, "9A": {"tutor": "T-21", "room": "R3", "size": 31}}
_TEACHERS = {
    "T-08": {"name": "Mr Whitlock", "subject": "geography", "extension": 5520},
    "T-21": {"name": "Ms Okonkwo", "subject": "chemistry", "extension": 5874},
}
_ROOMS = {"R14": {"building": "Annexe", "seats": 28}, "R3": {"building": "Tower", "seats": 36}}
_MARKS = {3051: [62, 71, 80], 3177: [55, 93, 47, 69], 3290: [88, 84]}


def pupil_record(first_name: str):
    """Get a pupil's number, form and age."""
    return _PUPILS.get(first_name.lower(), {"error": "no such pupil"})


def form_details(form: str) -> dict:
    """Get a form's tutor id, room and number of pupils."""
    return _FORMS[form.upper()]


def teacher(teacher_id: str) -> dict:
    """Get a teacher by id."""
    return _TEACHERS[teacher_id]


def room(room_code: str):
    """Get the building that a room is in, and its number of seats."""
    return _ROOMS[room_code]


def exam_marks(pupil_no: int) -> list:
    """List a pupil's exam marks."""
    return _MARKS[pupil_no]


TOOLS = [pupil_record, form_details, teacher, room, exam_marks]
