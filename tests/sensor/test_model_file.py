import os
import subprocess
import sys

import msgspec
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from softsense_agent.core.errors import SoftsenseError
from softsense_agent.core.time import format_duration, parse_duration
from softsense_agent.sensor import Model, load_model
from tests.support.models import linear_model


def without_manifest():
    model = onnx.load_from_string(linear_model({"a": 1.0}))
    del model.metadata_props[:]
    return model.SerializeToString()


def with_wrong_vectors(manifest):
    return replace(manifest, test_vectors=replace(manifest.test_vectors, heads=[[7.0]]))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not a usable ONNX file"),
        (b"time,cod\n1,2\n", "not a usable ONNX file"),
        (linear_model({"a": 1.0})[:-40], "not a usable ONNX file"),
        (without_manifest(), "no softsense manifest"),
        (linear_model({"a": 1.0}, edit=lambda m: {"format": 3}), "format 3.*Upgrade"),
        (linear_model({"a": 1.0}, edit=lambda m: {"format": 1}), "damaged manifest"),
        (linear_model({"a": 1.0}, step=-1.0), "damaged manifest"),
        (linear_model({"a": 1.0}, edit=with_wrong_vectors), "test vectors"),
    ],
    ids=["empty", "csv", "cut", "foreign", "newer", "hollow", "nonsense", "altered"],
)
def test_a_file_that_is_no_sound_model_is_refused_by_name(tmp_path, data, message):
    (tmp_path / "cod.onnx").write_bytes(data)
    with pytest.raises(SoftsenseError, match=f"cod.onnx.*{message}"):
        load_model(tmp_path / "cod.onnx")


def test_facts_that_a_newer_trainer_adds_are_ignored():
    data = linear_model({"a": 1.0}, edit=lambda m: msgspec.to_builtins(m) | {"novel": 1})
    assert Model(data).manifest.target.name == "cod"


@pytest.mark.parametrize("package", ["softsense_agent", "softsense_trainer", "softsense_deploy"])
def test_every_package_switches_telemetry_off_before_onnxruntime_loads(package):
    check = (
        f"import os, sys, {package}; assert 'onnxruntime' not in sys.modules; "
        "assert os.environ['ORT_DISABLE_TELEMETRY'] == '1'"
    )
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    subprocess.run([sys.executable, "-c", check], env=environment, check=True)


@given(st.floats(0.01, 1e9))
def test_a_duration_reads_back_from_its_short_form(seconds):
    assert parse_duration(format_duration(seconds)) == pytest.approx(seconds, rel=0.05)


@given(st.text("0123456789.smhdinw -e", max_size=8))
def test_any_text_is_a_duration_or_a_clear_error(text):
    try:
        assert 0 <= parse_duration(text) < float("inf")
    except SoftsenseError as error:
        assert "such as" in str(error)
