"""Reading and checking agent.toml."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softsense_agent.app.config import Config
from softsense_agent.app.loading import ConfigError, decode_config, load_config
from softsense_agent.app.setup import prepare
from softsense_agent.app.summary import summarise_setup
from softsense_agent.core.units import units_differ
from tests.support.commands import softsense
from tests.support.models import linear_model

EXAMPLE = """\
name = "plant1"
period = "10s"
state_dir = "state"            # paths are relative to this file

[mqtt]
url = "mqtt://127.0.0.1:1883"

[[modbus]]
url = "tcp://127.0.0.1:5020"
device_id = 1
[modbus.signals]
ph = { holding = 0, type = "float32", order = "ABCD", range = [0, 14] }
temp = { input = 4, type = "int16", scale = 0.1, unit = "°C" }

[sensors.cod]
model = "cod.onnx"

[sparkplug]
group = "plant"
[modbus_server]
listen = "127.0.0.1:5021"
[web]
listen = "127.0.0.1:8080"
"""


@pytest.fixture
def path(tmp_path):
    model = linear_model({"ph": 2.0, "temp": 1.0}, input_units={"temp": "degC"})
    (tmp_path / "cod.onnx").write_bytes(model)
    (tmp_path / "agent.toml").write_text(EXAMPLE, encoding="utf-8")
    return tmp_path / "agent.toml"


def test_check_shows_what_feeds_each_model_and_changes_nothing(path):
    before = set(path.parent.iterdir())
    shown = softsense("check", path).stdout
    assert "temp (degC) from signal temp (°C)" in shown
    assert "softsense/plant1/estimate/cod" in shown
    assert set(path.parent.iterdir()) == before


def test_a_mapping_that_the_model_does_not_need_is_only_noted(path):
    path.write_text(EXAMPLE.replace(MODEL, f'{MODEL}\ninputs.temp2 = "temp"'), encoding="utf-8")
    assert any("no input named temp2" in line for line in summarise_setup(prepare(path)))


def test_run_refuses_a_bad_configuration_in_one_message(path):
    path.write_text(EXAMPLE.replace("period", "perod"), encoding="utf-8")
    complaint = softsense("run", path, succeeds=False).stderr
    assert complaint == f"Error: {path}: perod: unknown key. Did you mean 'period'?\n"


def test_paths_are_relative_to_the_file_even_by_default(path):
    path.write_text(EXAMPLE.replace('state_dir = "state"', ""), encoding="utf-8")
    config = load_config(path)
    assert config.state_dir == path.parent / "state"
    assert config.sensors["cod"].model == path.parent / "cod.onnx"


def test_a_file_saved_on_windows_reads_the_same(path):
    clean = load_config(path)
    path.write_bytes(EXAMPLE.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_config(path) == clean


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_as_the_fault(path, encoding):
    path.write_bytes(EXAMPLE.encode(encoding))
    with pytest.raises(ConfigError, match="Save it again as UTF-8"):
        load_config(path)


URL, MODEL = 'url = "mqtt://127.0.0.1:1883"', 'model = "cod.onnx"'
FAULTS = [
    ('name = "plant1"', "", "name: this key is required"),
    ('"plant1"', '"a/#"', "name: 'a/#' cannot be part of a topic"),
    ('"10s"', "10", "period: '10' is not a duration"),
    ('"10s"', "10s", "line 2"),
    ('"10s"', '"0s"', "period: give 1ms to 7d"),
    ('"10s"', '"10s"\ntimezone = "Madrid"', "timezone: 'Madrid' is not a time zone"),
    ('"10s"', '"10s"\ntrusted_keys = ["a.pub"]', "a.pub"),
    ('"10s"', '"10s"\njournal.max_size = 500', "journal.max_size: '500' is not a size"),
    ('"state"', '"cod.onnx"', "is a file"),
    ("[[modbus]]", "[modbus]", "headed [[modbus]]"),
    ("device_id = 1", 'device_id = "1"', "modbus[1].device_id: Expected a whole number"),
    ("scale", "scael", "modbus[1].signals.temp.scael: unknown key. Did you mean 'scale'?"),
    ('"int16"', '"int61"', "modbus[1].signals.temp"),
    ("[sensors.cod]", '[sensors."co d"]', "'co d' cannot be part of a topic"),
    (URL, 'url = "127.0.0.1:1883"', "mqtt: write the url as mqtt://HOST:1883"),
    (URL, 'url = "mqtt://127.0.0.1:99999"', "mqtt: write the url"),
    (URL, f'{URL}\nperiod = "1s"', "mqtt.period: unknown key. It belongs at the top"),
    (URL, f'{URL}\nca_file = "ca.pem"', "Begin the url with mqtts://"),
    (URL, 'url = "mqtts://127.0.0.1"\nca_file = "ca.pem"', "ca.pem: No such file"),
    (URL, 'url = "mqtts://127.0.0.1"\nca_file = "cod.onnx"', "must be PEM files"),
    (URL, f'{URL}\nusername = "a"\npassword_file = "none"', "cannot read the password file"),
    (URL, f'{URL}\nprotocol = "3.1"', "mqtt.protocol: '3.1' is unknown. Did you mean '3.1.1'?"),
    (f"[mqtt]\n{URL}", "", "sparkplug: it uses the broker of [mqtt]"),
    ('"cod.onnx"', '"none.onnx"', "sensors.cod.model: cannot read the model"),
    ('"cod.onnx"', '"agent.toml"', "sensors.cod.model:"),
    ('"cod.onnx"', '"models\\new.onnx"', "forward slashes"),
    ("ph = {", "pH1 = {", "needs 'ph', and no signal is named 'ph'. Did you mean 'pH1'?"),
    ('"°C"', '"°F"', "learned 'temp' in degC, but the signal 'temp' is in °F"),
    (MODEL, f'{MODEL}\ninputs.Temp = "ph"', "sensors.cod.inputs.Temp: the model has no such input"),
    (MODEL, f'{MODEL}\ninputs.probe = "acidity"', "The model's input goes on the left"),
    (MODEL, f"{MODEL}\nalarm = {{ low = 5, high = 2 }}", "sensors.cod.alarm: low must be below"),
]


@pytest.mark.parametrize(("right", "wrong", "complaint"), FAULTS, ids=[row[2] for row in FAULTS])
def test_a_fault_is_named_with_its_file_key_and_fix(path, right, wrong, complaint):
    path.write_text(EXAMPLE.replace(right, wrong), encoding="utf-8")
    with pytest.raises(ConfigError) as raised:
        prepare(path)
    assert str(raised.value).startswith(f"{path}: ")
    assert complaint in str(raised.value)


def test_every_fault_is_listed_at_once(path):
    path.write_text(EXAMPLE.replace("scale", "x").replace("group", "y"), encoding="utf-8")
    with pytest.raises(ConfigError, match=r"(?s)temp\.x.*sparkplug\.y.*sparkplug\.group"):
        load_config(path)


@pytest.mark.parametrize(
    "login",
    [
        'url = "mqtt://box:hunter2@127.0.0.1"',
        f'{URL}\nusername = "box"\npassword = "hunter2"',
        f'{URL}\nusername = "box"\npassword_env = "hunter2"',
    ],
)
def test_a_password_in_the_wrong_place_is_refused_and_not_repeated(path, login):
    path.write_text(EXAMPLE.replace(URL, login), encoding="utf-8")
    with pytest.raises(ConfigError, match="password") as raised:
        prepare(path)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("first", "second", "differ"),
    [
        ("mg/L", "g/m³", False),
        ("mg O2/l", "mg/L", False),
        ("µS/cm", "uS/cm", False),
        ("m3/day", "m^3/d", False),
        ("", "mg/L", False),
        ("m3/h", "m3/d", True),
        ("mS/cm", "µS/cm", True),
        ("g/L", "mg/L", True),
        ("mg NH4/L", "mg N/L", True),
    ],
)
def test_units_differ_by_meaning_not_by_spelling(first, second, differ):
    assert units_differ(first, second) is differ


KEYS = st.sampled_from(
    [*Config.__struct_encode_fields__, "url", "signals", "holding", "model", "alarm", "max_size"]
)
LEAVES = st.one_of(
    st.text(max_size=5),
    st.integers(),
    st.floats(),
    st.booleans(),
    st.dates(),
    st.sampled_from(["1s", "mqtt://[", "tcp://127.0.0.1"]),
)
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=8
)


@settings(max_examples=80)
@given(st.dictionaries(KEYS, VALUES, max_size=3))
def test_any_document_is_accepted_or_refused_in_words(tmp_path_factory, document):
    path = tmp_path_factory.getbasetemp() / "agent.toml"
    try:
        assert decode_config({"name": "a"} | document, path).period > 0
    except ConfigError as error:
        assert str(error).startswith(str(path))
