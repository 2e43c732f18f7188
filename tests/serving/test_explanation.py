"""Why an estimate moved: the parts are right, and add up to what was published."""

import json
import threading
import time
from contextlib import closing
from datetime import UTC
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import replace

from softsense_agent.app.setup import prepare
from softsense_agent.core.errors import SoftsenseError
from softsense_agent.core.messages import LabMessage, Part, WhyMessage
from softsense_agent.core.parts import describe_change
from softsense_agent.core.readings import Reading
from softsense_agent.core.time import DAY, HOUR, format_time, parse_time
from softsense_agent.journal.records import Cycle, LabRecord, Layout, SensorLabel
from softsense_agent.journal.retention import JournalSettings
from softsense_agent.journal.writer import Journal
from softsense_agent.sensor import LabResult, Model
from softsense_agent.sensor.attribution import Basis, share_change
from softsense_agent.sensor.manifest import Tracker
from softsense_agent.serving import explanation
from softsense_agent.serving.explanation import MOST_WAITING, Explainer
from softsense_agent.serving.runner import Runner
from softsense_agent.serving.settings import SensorSettings
from tests.support.agents import agent_thread, write_configuration
from tests.support.commands import wait_until
from tests.support.hearing import ESTIMATE, wait_for_cycles
from tests.support.models import linear_model
from tests.support.updates import invoke

START = parse_time("2024-05-31 00:00", UTC)
UNITS = {"ph": "", "temp": ""}
MODEL = Model(linear_model({"ph": 2.0, "temp": 1.0}, 50.0, step=HOUR))
SETTINGS = SensorSettings(model="cod.onnx")


@pytest.fixture
def day(tmp_path, plant):
    """ph rises by 1 an hour. temp falls by 3 at 10:00. The lab reports at 12:00. 15:00 is bad."""
    config = prepare(write_configuration(tmp_path, plant, None)).config
    config.state_dir.mkdir()
    runner, values = Runner("cod", MODEL, SETTINGS, UNITS, UTC), []
    layout = Layout(UNITS, {"cod": SensorLabel("mg/L", MODEL.id)}, 3 * HOUR)
    with closing(Journal(config.state_dir, config.journal, delivering=False)) as journal:
        for hour in range(20):
            now = START + hour * HOUR
            readings = {"ph": Reading(7.0 + hour), "temp": Reading(20.0 - 3 * (hour >= 10))}
            if hour >= 15:
                readings = dict.fromkeys(UNITS, Reading.bad("no_reply"))
            estimate = runner.step(hour + 1, now, readings)
            values.append(estimate.value)
            journal.add_cycle(Cycle(hour + 1, now, layout, readings, {"cod": estimate}))
            if hour == 12:
                answer = runner.add_lab(LabResult(now - HOUR, values[11] + 2), now)
                stored = answer.outcome, answer.detail, answer.estimate, ""
                journal.add_lab(
                    LabRecord("cod", hour + 1, now, now - HOUR, values[11] + 2, *stored)
                )
        state = SimpleNamespace(values=values, model=MODEL, free=threading.Event())
        state.free.set()
        sensor = SimpleNamespace(
            unit="mg/L",
            runner=runner,
            is_provisional=False,
            spare_runner=lambda: Runner("cod", state.model, SETTINGS, UNITS, UTC),
        )
        inbox = SimpleNamespace(
            submit=lambda job: state.free.wait(30) and SimpleNamespace(result=job)
        )
        clock = SimpleNamespace(now=lambda: now)
        state.explainer = Explainer(inbox, journal.reader, clock, UTC, HOUR, {"cod": sensor})
        state.ask = lambda since, hour, name="cod": state.explainer.why(
            name, WhyMessage(since=since, at=format_time(START + hour * HOUR))
        ).result(30)
        yield state
        state.explainer.stop()


def parts(answer):
    found = {part.name: part.change for part in answer.parts}
    assert sum(found.values()) == pytest.approx(answer.after - answer.before)
    return found


def test_a_past_change_is_shared_among_the_inputs_and_the_lab(day):
    answer = day.ask("2024-05-31 06:00", 14)
    lab = day.values[14] - day.values[6] - 13
    assert lab > 1
    assert parts(answer) == pytest.approx({"ph": 16, "temp": -3, "lab": lab, "others": 0}, abs=1e-6)
    assert (answer.before, answer.after, answer.notes) == (day.values[6], day.values[14], ())
    assert answer.detail == "Up 15 mg/L since 06:00: ph +16, temp -3, lab +2."


@pytest.mark.parametrize(("hour", "is_known"), [(12, False), (13, True), (14, False)])
def test_a_result_counts_in_the_span_in_which_it_came(day, hour, is_known):
    found = parts(day.ask("1h", hour))
    assert (abs(found["lab"]) > 1, found["others"]) == (is_known, pytest.approx(0, abs=1e-6))


@pytest.mark.parametrize(("early", "hour"), [(0.0, 6), (0.001, 5), (0.002, 5)])
def test_a_time_never_stands_for_a_later_estimate(day, early, hour):
    since = format_time(START + 6 * HOUR - early)
    assert day.ask(since, 8).before == day.values[hour]


def test_a_span_from_before_the_journal_begins_with_it(day):
    answer = day.ask("52w", 4)
    assert answer.since == format_time(START)
    assert parts(answer)["ph"] == pytest.approx(8)
    assert "begins later" in answer.notes[0]


def test_what_the_model_in_service_cannot_account_for_is_not_put_down_to_the_lab(day):
    day.model = Model(linear_model({"ph": 3.0, "temp": 1.0}, 50.0, step=HOUR))
    answer = day.ask("4h", 8)
    assert parts(answer) == pytest.approx({"ph": 12, "temp": 0, "lab": 0, "others": -4}, abs=1e-6)
    assert MODEL.id in answer.notes[0]


def long_journal(folder, edit, temps, results, day, is_rebuilding=False):
    """Serve a cycle an hour, with `results` by `seq`. Explain the six hours up to `day`."""
    model = Model(linear_model({"ph": 2.0, "temp": 1.0}, 50.0, step=HOUR, edit=edit))
    served, spare, provisional = (Runner("cod", model, SETTINGS, UNITS, UTC) for _ in range(3))
    layout = Layout(UNITS, {"cod": SensorLabel("mg/L", model.id)}, 3 * HOUR)
    with closing(Journal(folder, JournalSettings(), delivering=False)) as journal:
        for seq, temp in enumerate(temps.tolist(), 1):
            now, readings = START + seq * HOUR, {"ph": Reading(10.0), "temp": Reading(temp)}
            estimate = served.step(seq, now, readings)
            journal.add_cycle(Cycle(seq, now, layout, readings, {"cod": estimate}))
            if result := results.get(seq):
                answer = served.add_lab(result, now)
                stored = result.value, answer.outcome, answer.detail, answer.estimate, ""
                journal.add_lab(LabRecord("cod", seq, now, result.time, *stored))
        sensor = SimpleNamespace(
            unit="mg/L",
            runner=provisional if is_rebuilding else served,
            is_provisional=is_rebuilding,
            spare_runner=lambda: spare,
        )
        inbox = SimpleNamespace(submit=lambda job: SimpleNamespace(result=job))
        explainer = Explainer(inbox, journal.reader, None, UTC, HOUR, {"cod": sensor})
        answer = explainer.why("cod", WhyMessage(at=format_time(START + day * DAY))).result(30)
        explainer.stop()
    return parts(answer)


@pytest.mark.parametrize(
    ("day", "is_rebuilding", "reach"), [(68, False, 24), (68, True, 2000), (8, False, 2000)]
)
def test_every_result_counts_as_it_did_then(tmp_path, monkeypatch, day, is_rebuilding, reach):
    """Even one from before the spare's reach. That of day 66 is corrected only on day 70."""

    def two_trackers(manifest):
        trackers = [Tracker(0.0, 0.0, 1.0, 1.0), Tracker(0.5, 0.0, 1.0, 1.0)]
        correction = replace(manifest.correction, trackers=trackers, losses=[[1.0, 1.0]])
        return replace(manifest, correction=correction)

    monkeypatch.setattr(explanation, "WHOLE_CYCLES", 1)
    monkeypatch.setattr(explanation, "SUMMARIES", reach)
    values = 80 + np.random.default_rng(0).normal(0, 0.5, 70) + 0.1 * np.arange(70)
    seqs = range(21, 70 * 24, 24)
    results = {
        seq: LabResult(START + seq * HOUR, value)
        for seq, value in zip(seqs, values.tolist(), strict=True)
    }
    results[70 * 24] = LabResult(START + seqs[65] * HOUR, 85.0)
    found = long_journal(
        tmp_path, two_trackers, np.full(70 * 24, 10.0), results, day, is_rebuilding
    )
    assert abs(found["lab"]) > 0.01
    assert found["others"] == pytest.approx(0, abs=1e-6)


def test_a_level_that_crept_with_the_seasons_months_ago_is_believed(tmp_path):
    def trained_near_ten(manifest):
        wide = manifest.cross_check.inputs[0]
        low, level, high = np.log(wide.offset + np.array([8, 10, 12])).tolist()
        limit = -4 / wide.offset, 4 / wide.offset
        narrow = replace(
            wide, levels=(low, high), first_level=level, limit=limit, first_limit=limit
        )
        return replace(manifest, cross_check=replace(manifest.cross_check, inputs=[narrow] * 2))

    hours = np.arange(1, 300 * 24 + 1)
    temps = np.minimum(10 + 0.2 * hours / 24, 25) + np.cos(hours * np.pi / 12)
    found = long_journal(tmp_path, trained_near_ten, temps, {}, 300)
    assert found == pytest.approx({"ph": 0, "temp": 1, "lab": 0, "others": 0}, abs=1e-6)


def test_the_cost_does_not_grow_with_the_span(day, monkeypatch):
    monkeypatch.setattr(explanation, "WHOLE_CYCLES", 1)
    monkeypatch.setattr(explanation, "SUMMARIES", 1)
    rows, heads = [], MODEL.heads
    monkeypatch.setattr(
        explanation, "share_change", lambda *_: SimpleNamespace(inputs=[0, 0], lab=0)
    )
    monkeypatch.setattr(MODEL, "heads", lambda features: rows.extend(features) or heads(features))
    day.ask("10h", 14)
    assert len(rows) == 4


@pytest.mark.parametrize(
    ("since", "hour", "name", "message"),
    [
        ("1h", 19, "cod", "had no estimate at"),
        ("1h", -9, "cod", "had no estimate at"),
        ("yesterday", 9, "cod", "neither a duration"),
        ("2024-05-31 10:00", 9, "cod", "must begin before"),
        ("0s", 9, "cod", "must begin before"),
        ("1h", 9, "cdo", "no sensor is named 'cdo'"),
    ],
)
def test_what_cannot_be_answered_is_refused(day, since, hour, name, message):
    with pytest.raises(SoftsenseError, match=message):
        day.ask(since, hour, name)


def test_only_a_few_questions_may_wait(day):
    day.free.clear()
    question = WhyMessage(at=format_time(START + 9 * HOUR))
    *waiting, last = (day.explainer.why("cod", question) for _ in range(MOST_WAITING + 1))
    assert "busy" in str(last.exception(0))
    day.free.set()
    assert all(each.result(30).accepted for each in waiting)


def test_inputs_that_act_together_share_alike_and_one_at_rest_gets_nothing():
    model = SimpleNamespace(
        manifest=Model(linear_model(dict.fromkeys("abc", 1.0))).manifest,
        heads=lambda features: features.prod(axis=1, keepdims=True),
    )
    before, after = (Basis(np.array([x, x, 2.0]), sum, 2 * x * x) for x in (1.0, 3.0))
    assert share_change(model, before, after) == (pytest.approx([8, 8, 0]), 0, pytest.approx(0))


@pytest.mark.parametrize(
    ("changes", "since", "sentence"),
    [
        ((31.4, -1.2, 9.4, -1.3), 6, "Up 38 mg/L since 06:00: a +31, lab +9, others -2."),
        ((-0.314, 0.02, 0, 0), -1, "Down 0.29 mg/L since 2024-05-30 23:00: a -0.31, b +0.02."),
        ((5, -5, 0, 0), 6, "No change since 06:00: a +5.0, b -5.0."),
        ((1e-12, 0, 0, 0), 6, "No change since 06:00."),
    ],
)
def test_the_sentence_adds_up(changes, since, sentence):
    named = map(Part, ["a", "b", "lab", "others"], ["input", "input", "lab", "others"], changes)
    assert (
        describe_change(list(named), 80, "mg/L", START + since * HOUR, START + DAY / 2) == sentence
    )


def test_the_command_asks_a_running_agent(tmp_path, plant, broker, listener):
    flags = "--broker", broker.url, "--agent", "plant1", "--sensor", "cod"
    with agent_thread(write_configuration(tmp_path, plant, broker.url)):
        first = listener.wait_for(ESTIMATE, lambda body: body["value"])
        plant.fail("temp", 40.0)
        last = listener.wait_for(ESTIMATE, lambda body: body["value"] == 104)
        flags += "--since", first["time"], "--at", last["time"]
        said = invoke("why", *flags)
        assert "Up 20 mg/L since" in said
        assert "others" not in said
        answer = json.loads(invoke("why", *flags, "--json"))
        assert "neither" in invoke("why", *flags, "--since", "soon", succeeds=False)
    assert answer["parts"][0] == {"name": "temp", "kind": "input", "change": pytest.approx(20)}


def test_with_no_model_yet_all_of_a_change_is_the_labs(tmp_path, plant):
    path = write_configuration(tmp_path, plant, None)
    path.write_text(path.read_text().replace('model = "cod.onnx"', 'unit = "mg/L"'))
    with agent_thread(path) as agent:
        for value in 80, 90:
            wait_for_cycles(agent, 2)
            agent.operator.lab(
                "cod", LabMessage(time=format_time(time.time()), value=value)
            ).result()
        wait_until(lambda: (agent.sensors["cod"].estimate.value or 0) > 80)
        wait_for_cycles(agent, 1)
        answer = agent.explainer.why("cod", WhyMessage()).result(30)
    assert parts(answer) == {"lab": pytest.approx(answer.after - 80), "others": 0}
