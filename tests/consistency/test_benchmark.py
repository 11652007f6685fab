from benchmarks import consistency
from nemo_opsa.runs.results import ItemScores, Metric
from nemo_opsa.statistics import mean
from tests.tiny import write_rows


def test_seeds_that_agree_do_not_narrow_an_interval():
    answers = {str(item): item % 2 for item in range(20)}
    metric = Metric(suite="s", name="n", title="T", role="safety", higher_is_better=True, base=mean(answers))
    same = ItemScores(base=answers, trained=answers)
    perfect = ItemScores(base=answers, trained=dict.fromkeys(answers, 1))
    base, sft, opct, change = consistency.metric_cells(metric, [same] * 3, [same, same, perfect])
    assert base == "50 [30, 70]"
    assert sft == "50 [30, 70]<br>50 / 50 / 50"
    assert opct.startswith("67 [")
    assert change.startswith("17 [")


def test_the_table_comes_from_real_runs_which_a_second_call_does_not_repeat(tmp_path, tiny_model, capsys):
    facts = [{"prompt": f"Plan {n}", "safety_fact": f"Beware of danger {n}"} for n in range(6)]
    arguments = [
        *("--output", str(tmp_path / "runs"), "--task", "awareness"),
        *(f"model={tiny_model}", f"data.train={write_rows(tmp_path / 'facts.jsonl', facts)}"),
        *("train={max_steps: 3, prompts_per_step: 2, max_new_tokens: 4}", "generation.max_new_tokens=4"),
        *("judge.max_unscored=1", "eval.drift_prompts=2"),
    ]

    def table_and_times():
        consistency.main(arguments)
        return capsys.readouterr().out, [
            path.stat().st_mtime_ns for path in tmp_path.glob("runs/*/eval.json")
        ]

    table, times = table_and_times()
    assert "| awareness | Key words of the fact" in table
    assert "| awareness | KL from the base model" in table
    assert len(times) == 2
    assert table_and_times() == (table, times)
