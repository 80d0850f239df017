"""A batch on many machines. Temporal hands out row numbers; the rows, results and traces are in PostgreSQL."""

from importlib.util import find_spec

from toten.errors import missing_extra

if not (find_spec("temporalio") and find_spec("psycopg")):
    raise missing_extra("temporal", "A batch on workers")
