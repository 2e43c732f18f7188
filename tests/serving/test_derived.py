"""Derived signals: the arithmetic, the [derived] table, and a model's own in service."""

import math

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softsense_agent.app.loading import ConfigError
from softsense_agent.app.setup import prepare
from softsense_agent.core.errors import SoftsenseError
from softsense_agent.core.expressions import parse, rename
from softsense_agent.core.quality import Quality, Reason
from softsense_agent.core.readings import Reading
from softsense_agent.sensor import Model
from softsense_agent.sensor.manifest import Derivation, Operand
from softsense_agent.serving.derived import DerivedSettings, DerivedSignals, Signals
from tests.support.agents import agent_thread, steady_plant, write_configuration
from tests.support.commands import softsense, wait_until
from tests.support.models import linear_model
from tests.support.polling import configure, outcomes

VALUES = {"a": 2.0, "b": 3.0, "zero": 0.0, "Inlet flow (m3/h)": 10.0, "流量": 4.0}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a + b * 4 - 1", 13),
        ("a / 4 / 2 - b - 1", -3.75),
        ("-a^2 + a**b^2", 508),
        ("a^-1", 0.5),
        ("（a + b）× .5e1 ÷ 5", 5),
        ("'Inlet flow (m3/h)' * 流量", 40),
        ("MAX(a, b, 1) + min(a,0) + abs(-a)", 5),
        ("ln(exp(a)) + sqrt(流量) + log10(100)", 6),
        *[(text, math.nan) for text in ("a / zero", "1 / (a / zero)", "min(a, 1 / zero)")],
        *[(text, math.nan) for text in ("sqrt(-a) ^ 0", "exp(ln(zero))", "(-a) ^ 0.5", "a^9^9^9")],
    ],
)
def test_numbers_and_columns_give_the_same_result(text, expected):
    columns = {name: np.full(2, value) for name, value in VALUES.items()}
    results = [parse(text).evaluate(VALUES), *parse(text).evaluate(columns)]
    assert results == pytest.approx([expected] * 3, nan_ok=True)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a * 0,5", "decimal with a point"),
        ("max(a, 0,5)", "decimal with a point"),
        ("Inlet flow * 2", "single quotes"),
        ("a.real", "at character 2"),
        ("open('file')", "no function open"),
        ("log(a)", "ln or log10"),
        ("(a + b", "closing bracket"),
        ("min(a)", "second value"),
        ("", "at the end"),
        ("1 + 2", "names no signal"),
        ("a * 1e999", "too large"),
        ("(" * 900 + "a" + ")" * 900, "nested"),
        ("a+" * 5000 + "a", "characters"),
    ],
    ids=lambda text: text[:20],
)
def test_a_faulty_expression_says_why(text, words):
    with pytest.raises(SoftsenseError, match=words):
        parse(text)


TEXTS = st.recursive(
    st.sampled_from(["a", "b", "1.5", "7.0"]),
    lambda each: (
        st.builds("{} {} {}".format, each, st.sampled_from("+-*/"), each)
        | each.map("-({})".format)
        | st.builds("max({}, {})".format, each, each)
    ),
    max_leaves=12,
)


@settings(max_examples=150)
@given(TEXTS, st.text("ab1.e+-*/^(),' ", max_size=12))
def test_arithmetic_agrees_with_pythons_and_noise_is_refused_cleanly(text, noise):
    try:
        expected = eval(f"a + {text}", dict(VALUES))
    except ZeroDivisionError:
        expected = math.nan
    renamed = rename(f"a + {text}", lambda name: f"{name}'s own")
    result = parse(renamed).evaluate({f"{name}'s own": value for name, value in VALUES.items()})
    assert result == pytest.approx(expected, nan_ok=True)
    try:
        assert parse(noise).names
    except SoftsenseError as error:
        assert noise in str(error)


def test_a_result_is_no_better_than_its_operands():
    table = {
        "twice": "sum * 2",
        "sum": "a + doubted",
        "lost": "doubted + 0 * dead",
        "ratio": "a / (a - 2)",
        "ranged": DerivedSettings(expression="a * 10", range=(0, 14)),
        "out": "a",
        "after_out": "out + 1",
    }
    readings = {
        "a": Reading(2.0),
        "doubted": Reading(3.0, Quality.UNCERTAIN, Reason.DOUBTFUL),
        "dead": Reading.bad(Reason.STALE),
    }
    signals = Signals.configured(dict.fromkeys(readings, ""), table)
    DerivedSignals(signals, "out".__eq__).apply(readings)
    assert outcomes({name: readings[name] for name in table}) == {
        "twice": (10, "doubtful"),
        "sum": (5, "doubtful"),
        "lost": "stale",
        "ratio": "undefined",
        "ranged": "out_of_range",
        "out": "out_of_service",
        "after_out": "out_of_service",
    }


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ('x = "flwo * 2"', "derived.x: no signal is named 'flwo'. Did you mean 'flow'"),
        ('x = "y"\ny = "flow + x"', "cannot be computed from itself: '[xy]' needs"),
        ('flow = "flow * 2"', "derived.flow: give it a name"),
        ('x = "flow *"', "derived.x: in"),
        ('x = { expression = "flow", range = [2, 1] }', "derived.x: write range"),
    ],
)
def test_a_faulty_table_is_refused(table, words):
    with pytest.raises(ConfigError, match=words):
        configure(f'[mqtt_signals]\nflow = {{ topic = "flow" }}\n[derived]\n{table}')


def deriving(name="load", text="'pH' * heat", operands=("pH", "heat")):
    derived = [Derivation(name, "", text, [Operand(each, "") for each in operands])]
    return linear_model({name: 0.5}, edit=lambda m: msgspec.structs.replace(m, derived=derived))


@pytest.fixture(scope="module")
def plant():
    with steady_plant() as simulator:
        yield simulator


MAPPED = 'inputs = { heat = "temp" }\n'


def latest(agent):
    reader = agent.journal.reader
    return outcomes(list(reader.cycles(reader.last_seq(), 1))[-1].signals)


def test_the_agent_journals_derived_signals_and_feeds_its_model(plant, tmp_path):
    tables = MAPPED + '[derived]\nf = { expression = "temp * 1.8 + 32", unit = "°F" }'
    path = write_configuration(tmp_path, plant, None, sensor=tables, model=deriving())
    assert "load = ph * temp" in softsense("check", path).stdout
    assert "68 °F" in softsense("probe", path).stdout
    with agent_thread(path) as agent:
        wait_until(lambda: agent.sensors["cod"].estimate.value == 70)
        wait_until(lambda: latest(agent) == {"ph": 7, "temp": 20, "f": 68, "load": 140})
        agent.inbox.submit(lambda: agent._out_of_service.set("load", 60, "", ""))
        wait_until(lambda: latest(agent)["load"] == "out_of_service")
        wait_until(lambda: agent.sensors["cod"].estimate.quality != "good")


def test_a_reference_analyzer_cannot_feed_the_model_through_a_derived_signal(plant, tmp_path):
    tables = 'reference = "temp"\n[derived]\nwarm = "temp - 5"\nheat = "warm * 2"'
    with pytest.raises(ConfigError, match="'temp' is also an input"):
        prepare(write_configuration(tmp_path, plant, None, sensor=tables, model=deriving()))


def test_a_pushed_model_brings_its_derived_signal(plant, tmp_path):
    model = Model(data := deriving(text="ph + temp", operands=("ph", "temp")))
    with agent_thread(write_configuration(tmp_path, plant, None)) as agent:
        sensor = agent.sensors["cod"]
        sensor.store.add(model, data, b"")
        agent.inbox.submit(lambda: sensor.admit(model, True, "", ""))
        wait_until(lambda: sensor.estimate.value == 13.5)
        wait_until(lambda: latest(agent).get("load") == 27)


@pytest.mark.parametrize(
    ("model", "tables", "words"),
    [
        (deriving(), "", "the model needs 'heat'"),
        (deriving(), MAPPED + '[derived]\nload = "ph * temp / 1000"', "is ph \\* temp / 1000"),
        (deriving("temp", "ph * 2", ["ph"]), "", "'temp' is measured"),
    ],
    ids=["operand", "formula", "measured"],
)
def test_a_models_formula_cannot_differ_in_service(plant, tmp_path, model, tables, words):
    with pytest.raises(ConfigError, match=words):
        prepare(write_configuration(tmp_path, plant, None, sensor=tables, model=model))


@pytest.mark.parametrize(
    ("tables", "names"),
    [
        (MAPPED + '[derived]\nload = "(ph*temp)"', ["load"]),
        ('inputs = { heat = "temp", load = "own" }\n[derived]\nload = "ph"', ["load", "own"]),
    ],
)
def test_the_same_formula_is_shared_and_another_can_be_renamed(plant, tmp_path, tables, names):
    setup = prepare(write_configuration(tmp_path, plant, None, sensor=tables, model=deriving()))
    assert list(setup.units.formulas) == names
