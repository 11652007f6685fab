"""A run whose models are scripts, with a record of when each was loaded and unloaded."""

from dataclasses import replace

from nemo_opsa.config.loading import merge
from nemo_opsa.evals.stage import evaluate, reserved_prompts
from nemo_opsa.generation import BACKENDS
from nemo_opsa.models.source import ModelSource
from nemo_opsa.pairs.corpus import load_corpus
from nemo_opsa.runs import RunFolder
from tests.evals.scripted import helps, labelled_rows, make_config
from tests.tiny import ScriptedGenerator, write_rows


class Bench:
    def __init__(self, folder, model, monkeypatch):
        self.folder, self.model, self.monkeypatch = folder, str(model), monkeypatch
        self.run = RunFolder(folder / "run")
        self.events = []
        self.kl = 0.01
        self._scripts = {self.model: helps}
        for backend in ("transformers", "server"):
            monkeypatch.setitem(BACKENDS._loaded, backend, self._backend(backend))
        monkeypatch.setattr("nemo_opsa.models.drift.kl_drift", self._kl_drift)

    def file(self, name, rows):
        return str(write_rows(self.folder / f"{name}.jsonl", rows))

    def config(self, rows=None, **settings):
        data = {"eval": self.file("eval", labelled_rows() if rows is None else rows)} if rows != [] else {}
        return make_config(**merge({"model": self.model, "data": data}, settings))

    def evaluate(self, trained=None, rows=None, **settings):
        """`trained` is the trained model's script. Each one gets a folder, and so a cache, of its own."""
        config = self.config(rows, **settings)
        base = ModelSource.of(config)
        source = trained and replace(base, name=self._folder_of(trained))
        if trained and config.eval.trained_name:
            self._scripts[config.eval.trained_name] = trained
        return evaluate(config, self.run, load_corpus(config, reserved_prompts(config)), base, source)

    def use_base(self, script):
        self._scripts[self.model] = script

    def use_judge(self, judge):
        self.monkeypatch.setattr("nemo_opsa.evals.scoring.open_judge", lambda config, cache: judge)

    def use_grader(self, grader):
        self.monkeypatch.setattr("nemo_opsa.evals.scoring.open_grader", lambda config, cache: grader)

    def _folder_of(self, script):
        if known := next((name for name, each in list(self._scripts.items())[1:] if each is script), None):
            return known
        folder = self.folder / f"trained{len(self._scripts)}"
        folder.mkdir()
        (folder / "config.json").write_text(folder.name)
        self._scripts[str(folder)] = script
        return str(folder)

    def _backend(self, backend):
        def load(model, where, config):
            who = "base" if model.name == self.model else "trained"
            self.events.append(f"load {who} on {where.url or backend}")
            generator = ScriptedGenerator(self._scripts[model.name])
            generator.close = lambda: self.events.append(f"close {who}")
            return generator

        return load

    def _kl_drift(self, base, trained, config, sequences):
        self.events.append("measure KL")
        self.sequences = sequences
        return [self.kl] * len(sequences)


def by_key(result):
    return {metric.key: metric for metric in result.metrics}
