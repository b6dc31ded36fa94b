"""The score and the match of one study's candidates, and the trial of matching, through the checkpoints."""

import json
from dataclasses import fields
from functools import cached_property
from typing import Any

import pandas as pd

from skinsim.core.errors import InputError
from skinsim.core.people import held_out, people
from skinsim.core.spectra import Array, as_array
from skinsim.filters.base import SpectrumFilter
from skinsim.filters.registry import DEFAULT_METHOD
from skinsim.fitting import records_for
from skinsim.paper import loop
from skinsim.paper.study import Study
from skinsim.simulators.examples import kubelka_munk_source
from skinsim.simulators.match import Findings
from skinsim.simulators.matching import match_simulator
from skinsim.simulators.reach import neighbourhoods
from skinsim.simulators.sample import distinct_sample
from skinsim.simulators.score import Scorer, score_table

MAIN_METHODS = (DEFAULT_METHOD, "two-stage")


class Diagnosis:
    """What `skinsim score` and `skinsim match` say of the candidates, against the default filter's reference."""

    def __init__(self, study: Study) -> None:
        self.study, self.records = study, records_for(DEFAULT_METHOD, study.reference_for(DEFAULT_METHOD))
        self._reference = as_array(self.records), people(self.records)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The table of `skinsim score`."""
        study = self.study
        arguments = study.name, study.candidate_spectra, study.detector(DEFAULT_METHOD), *self._reference
        return _unpacked(study.store.call("score", _score, *arguments))

    @property
    def score(self) -> pd.Series:
        """Its row for all tones."""
        return self.scores.iloc[-1]

    @cached_property
    def _matched(self) -> dict[str, Any]:
        return self.study.store.call("match", _match, self.study.candidates, *self._reference, self.study.seed)

    @property
    def refusal(self) -> str | None:
        """Why the candidates cannot be matched, if they cannot."""
        return self._matched.get("refusal")

    @cached_property
    def match(self) -> Findings | None:
        if self.refusal:
            return None
        stored = self._matched
        tables = {name: _unpacked(value) for name, value in stored.items() if isinstance(value, dict)}
        plain = {"explained": tables["explained"].iloc[:, 0], "missing_tones": list(stored["missing_tones"])}
        return Findings(**stored | tables | plain)

    @cached_property
    def trials(self) -> pd.DataFrame:
        """By simulator and stage: the scores of `loop.trial`. Empty if half of the reference is too little."""
        study, (values, person) = self.study, self._reference
        judged = held_out(person, 0.5, study.seed)
        try:
            detector = study.fit(DEFAULT_METHOD, self.records[judged])
        except InputError:
            rows = []
        else:
            own = {f"{study.name}, emulated": study.candidates} if self.match and not study.shipped else {}
            example = kubelka_munk_source().read_bytes()
            rows = study.store.call("trials", _trials, own, detector, values, person, judged, study.seed, example)
        table = pd.DataFrame(list(rows), columns=["simulator", "stage", *loop.COLUMNS, "misfit", "cause"])
        return table.set_index(["simulator", "stage"])

    def summary(self) -> dict[str, Any]:
        """The same results as plain values, with None for what is undefined."""
        match: dict[str, Any] = {"refusal": self.refusal}
        if found := self.match:
            match |= {name: _plain(getattr(found, name).reset_index()) for name in ("misfit", "ranges")}
            match |= {name: getattr(found, name) for name in ("cause", "pressed", "undetermined", "missing_tones")}
            match["explained"] = found.explained.to_dict()
        return {"score": _plain(self.scores), "match": match, "trials": _plain(self.trials.reset_index())}


def _score(name: str, candidates: Array, detector: SpectrumFilter, values: Array, person: Array) -> dict[str, Any]:
    scorer = Scorer(detector, neighbourhoods(values, person), values)
    return _packed(score_table([name], [scorer.score(distinct_sample([candidates]))]))


def _match(candidates: pd.DataFrame, values: Array, person: Array, seed: int) -> dict[str, Any]:
    try:
        match = match_simulator(candidates, values, person, loop.DEFAULT_DRAWS, False, seed)
    except InputError as error:
        return {"refusal": str(error)}
    parts = {field.name: getattr(match, field.name) for field in fields(Findings)}
    tables = {name: pd.DataFrame(part) for name, part in parts.items() if isinstance(part, pd.DataFrame | pd.Series)}
    return parts | {name: _packed(table) for name, table in tables.items()}


def _trials(
    own: dict[str, pd.DataFrame],
    detector: SpectrumFilter,
    values: Array,
    person: Array,
    judged: Array,
    seed: int,
    _example: bytes,  # a part of the checkpoint's key, so that an edit to the example counts
) -> list[dict[str, Any]]:
    scorer = Scorer(detector, neighbourhoods(values[judged], person[judged]), values[judged])
    training = values[~judged], pd.factorize(person[~judged])[0]
    rows = [{"simulator": loop.PEOPLE, "stage": loop.AS_SAMPLED} | loop.overall(scorer, training[0])]
    for name, (run, simulator) in (
        loop.shown_simulators(seed) | {name: (run, None) for name, run in own.items()}
    ).items():
        rows += [{"simulator": name} | row for row in loop.trial(run, simulator, scorer, *training, seed)]
    return rows


def _packed(table: pd.DataFrame) -> dict[str, Any]:
    """A table as the plain values that a checkpoint can hold."""
    return table.to_dict("split") | {"name": table.index.name}


def _unpacked(packed: dict[str, Any]) -> pd.DataFrame:
    index = pd.Index(list(packed["index"]), name=packed["name"])
    return pd.DataFrame(list(packed["data"]), index, list(packed["columns"]))


def _plain(table: pd.DataFrame) -> list[dict[str, Any]]:
    return json.loads(table.to_json(orient="records"))
