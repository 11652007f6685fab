"""Stands in for `run_job`, to spare each test a new Python."""

from pkgutil import resolve_name

from nemo_opsa.evals.worker import Job


def run_here(job, extras):
    sent = Job.model_validate_json(job.model_dump_json(exclude_unset=True))
    return resolve_name(sent.function)(sent)
