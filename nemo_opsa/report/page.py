"""`report.html`: one file that opens offline."""

from nemo_opsa.config.yaml_text import dump_yaml
from nemo_opsa.report import charts, tables
from nemo_opsa.report.answers import pick_answers, regraded
from nemo_opsa.report.reading import Results, validated_changes
from nemo_opsa.report.rendering import write_page
from nemo_opsa.report.verdict import OUTCOME_TONES, judge_note, verdict_of, warnings_of
from nemo_opsa.runs import RunFolder


def write_report(run: RunFolder) -> None:
    """Writes `report.html` from whichever results the run folder holds."""
    results = Results(run)
    evaluation, search, checkpoints = results.evaluation, results.search, results.checkpoints
    exported_step = results.training.exported_step if results.training else None
    write_page(
        run.report,
        "report.html",
        results=results,
        verdict=verdict_of(results),
        warnings=warnings_of(results),
        outcome_tones=OUTCOME_TONES,
        judge_note=evaluation and judge_note(evaluation),
        metrics=evaluation and tables.metrics_table(evaluation.metrics),
        estimate_cell=tables.estimate_cell,
        trade_off=search and charts.trade_off_chart(search),
        curves=list(charts.training_charts(results.steps)),
        positions=charts.position_chart(results.steps),
        validation=checkpoints and charts.validation_chart(checkpoints, exported_step),
        validated_changes=validated_changes,
        answers=pick_answers(results.transcripts),
        regraded=sum(map(regraded, results.transcripts)),
        config=results.config and dump_yaml(results.config),
    )
