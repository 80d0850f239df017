"""Writes every report of a finished batch into its folder."""

from toten.evals.evaluation import Evaluation
from toten.evals.folder import Folder
from toten.evals.reports.exports import write_csv, write_junit
from toten.evals.reports.page import write_page
from toten.trace.atomic import replacing


def write_reports(evaluation: Evaluation, folder: Folder) -> None:
    with replacing(folder.summary) as file:
        file.write(evaluation.summary.model_dump_json(indent=2).encode() + b"\n")
    with replacing(folder.csv) as file:
        write_csv(file, evaluation)
    with replacing(folder.junit) as file:
        write_junit(file, evaluation, evaluation.summary)
    write_page(evaluation, folder)
