"""Lab results and out-of-service requests, over MQTT and from the command line."""

import time

import pytest

from softsense_agent.core.time import format_time
from softsense_agent.journal.reader import standing
from tests.support.agents import PLAIN_ESTIMATE, agent_thread, write_configuration
from tests.support.brokers import Subscriber
from tests.support.commands import free_port, softsense
from tests.support.hearing import ESTIMATE, LAB, LAB_ANSWER, ROOT, SIGNALS, STATUS, wait_for_cycles
from tests.support.updates import invoke


@pytest.fixture
def configuration(tmp_path, plant, broker):
    return write_configuration(tmp_path, plant, broker.url, top='timezone = "Asia/Tokyo"')


def first_sample_time(listener):
    return listener.wait_for(ESTIMATE, lambda body: body["quality"] == "good")["time"]


def ask(listener, body, topic=LAB):
    mark = len(listener.heard)
    listener.publish(topic, body)
    return listener.wait_for(topic.replace(ROOT, f"{ROOT}/answer"), since=mark)


def next_value(listener):
    return listener.next(ESTIMATE, lambda body: body["value"] is not None)["value"]


def test_a_result_can_be_repeated_corrected_and_withdrawn(configuration, listener):
    with agent_thread(configuration) as agent:
        sampled, story = first_sample_time(listener), []
        for value in (86, "86", 82, None):
            answer = ask(listener, {"time": sampled, "value": value, "by": "LIMS"})
            story.append((answer["outcome"], next_value(listener)))
            if answer["outcome"] == "used":
                assert answer["estimate"] == pytest.approx(PLAIN_ESTIMATE)
    outcomes, values = zip(*story, strict=True)
    assert outcomes == ("used", "repeated", "corrected", "withdrawn")
    assert values[0] == pytest.approx(values[1])
    assert values[2] < values[3] == pytest.approx(PLAIN_ESTIMATE)
    assert values[0] > PLAIN_ESTIMATE
    records = agent.journal.reader.labs("cod")
    stored = [(each, "LIMS") for each in ("used", "corrected", "withdrawn")]
    assert [(each.outcome, each.by) for each in records] == stored
    assert standing(records) == []


def test_the_time_in_an_answer_names_the_same_sample(configuration, listener):
    with agent_thread(configuration):
        finely = first_sample_time(listener).replace("Z", "789Z")
        shown = ask(listener, {"time": finely, "value": 860})["time"]
        assert ask(listener, {"time": shown, "value": 86})["outcome"] == "corrected"
        assert ask(listener, {"time": finely, "value": None})["outcome"] == "withdrawn"


def test_the_status_scores_the_sensor_against_holding_the_last_result(configuration, listener):
    with agent_thread(configuration):
        ask(listener, {"time": first_sample_time(listener), "value": 86})
        later = listener.next(ESTIMATE)
        ask(listener, {"time": later["time"], "value": 83})
        status = listener.wait_for(STATUS, lambda body: body["sensors"]["cod"]["score"]["rmse"])
    score = status["sensors"]["cod"]["score"]
    assert (score["hold_rmse"], score["drift"], score["last_lab_time"]) == (3, False, later["time"])


def test_every_unusable_message_is_answered_with_the_cause(configuration, listener):
    with agent_thread(configuration) as agent:
        good = {"time": first_sample_time(listener), "value": 85, "id": 7}
        faults = [
            (b"85", "send a JSON object with time, value"),
            (b"\xff\xfe{", "send a JSON object"),
            (b"[" * 4000, "send a JSON object"),
            (b" " * 5000, "over the limit"),
            ({"time": good["time"], "id": 7}, "missing required field `value`"),
            (good | {"value": "1,234"}, "1234 or 1.234"),
            (good | {"value": "NaN"}, "not a result"),
            (good | {"value": -1}, "below the physical minimum"),
            (good | {"time": "31/13/2024"}, "is not a time"),
            (good | {"time": "0001-01-01"}, "0001"),
            (good | {"time": "9999-12-31T23:59:59-10:00"}, "check the year"),
            (good | {"time": format_time(time.time() + 86400)}, "in the future"),
            (good | {"unit": "g/L"}, "cod is in mg/L, not g/L"),
        ]
        for body, cause in faults:
            answer = ask(listener, body)
            assert (answer["accepted"], answer["outcome"]) == (False, "refused")
            assert cause in answer["detail"]
            assert answer["id"] == (7 if isinstance(body, dict) else None)
        assert "Did you mean 'cod'?" in ask(listener, good, f"{LAB}d")["detail"]
        assert next_value(listener) == PLAIN_ESTIMATE
    journalled = agent.journal.reader.events(kind="lab") + agent.journal.reader.labs("cod")
    assert len(journalled) == len(faults) + 1


def test_a_result_sent_while_the_agent_is_down_is_used_on_its_return(
    configuration, mosquitto, listener
):
    with agent_thread(configuration):
        sampled = first_sample_time(listener)
    flags = "--broker", mosquitto.url, "--agent", "plant1", "--sensor", "cod", "--time", sampled
    complaint = softsense("lab", 86, *flags, "--timeout", "200ms", succeeds=False).stderr
    assert "the broker keeps the result" in complaint
    assert f"again with --time '{sampled}'" in complaint  # a second "now" would count twice
    with agent_thread(configuration):
        assert listener.wait_for(LAB_ANSWER)["outcome"] == "used"
        assert "withdrawn" in softsense("lab", "--withdraw", *flags).stdout
        assert "refused the result" in softsense("lab", "--withdraw", *flags, succeeds=False).stderr


def test_a_retained_result_does_not_undo_its_correction(configuration, mosquitto, listener):
    with agent_thread(configuration):
        sampled = first_sample_time(listener)
        listener.publish(LAB, {"time": sampled, "value": 86}, retain=True)
        listener.wait_for(LAB_ANSWER)
        ask(listener, {"time": sampled, "value": 82})
    with agent_thread(configuration):
        listener.wait_for(LAB_ANSWER, lambda body: body["outcome"] == "repeated")
        assert next_value(listener) < PLAIN_ESTIMATE


def test_a_time_with_no_offset_is_plant_time(configuration, listener):
    with agent_thread(configuration):
        first_sample_time(listener)
        now = round(time.time())
        answer = ask(listener, {"time": format_time(now + 9 * 3600)[:-1], "value": 85})
    assert answer["time"] == format_time(now)


def test_a_signal_out_of_service_is_bad_until_it_is_put_back(configuration, broker, listener):
    flags = "--broker", broker.url, "--agent", "plant1"
    with agent_thread(configuration):
        listener.wait_for(STATUS)
        softsense("service", "ph", *flags, "--why", "cleaning")
        assert listener.wait_for(STATUS, lambda body: "out_of_service" in body)
    with agent_thread(configuration) as agent:
        seq = wait_for_cycles(agent, 5)
        ph = listener.wait_for(SIGNALS, lambda body: body["seq"] >= seq)["signals"]["ph"]
        assert ph == {"value": None, "quality": "bad", "reason": "out_of_service"}
        assert "Did you mean 'ph'?" in softsense("service", "pH", *flags, succeeds=False).stderr
        softsense("service", "ph", "--end", *flags)
        listener.next(SIGNALS, lambda body: body["signals"]["ph"]["value"] == 7)
    first = agent.journal.reader.events(kind="service")[-1]
    assert (first.subject, first.why, bool(first.by)) == ("ph", "cleaning", True)


def test_a_signal_returns_to_service_by_itself(configuration, listener):
    with agent_thread(configuration) as agent:
        listener.wait_for(STATUS)
        assert not ask(listener, {"signal": "ph", "duration": "52w"}, f"{ROOT}/service")["accepted"]
        assert ask(listener, {"signal": "ph", "duration": "300ms"}, f"{ROOT}/service")["accepted"]
        listener.next(SIGNALS, lambda body: body["signals"]["ph"]["value"] == 7)
        assert agent.journal.reader.events(kind="service")[0].why == "its time ran out"


def test_a_stale_service_request_is_not_acted_on(configuration, mosquitto):
    with Subscriber(mosquitto.port) as listener:
        listener.publish(f"{ROOT}/service", {"signal": "ph", "duration": "1h"}, retain=True)
        with agent_thread(configuration) as agent:
            ask(listener, {"time": first_sample_time(listener), "value": 85})
        assert agent.journal.reader.events(kind="service") == []


@pytest.mark.parametrize("rubbish", [b"{", b'{"detail":"\xff"}', b'{"x":' + b"[" * 10**5], ids=len)
def test_a_command_passes_over_rubbish_on_its_answer_topic(configuration, mosquitto, rubbish):
    flags = "--agent", "plant1", "--broker", mosquitto.url
    with Subscriber(mosquitto.port) as listener, agent_thread(configuration):
        listener.wait_for(STATUS, lambda body: body["online"])
        listener.publish(f"{ROOT}/answer/service", rubbish, retain=True)
        assert "out of service" in invoke("service", "ph", *flags)


def test_the_commands_say_when_there_is_no_broker():
    flags = "--agent", "plant1", "--broker", f"mqtt://127.0.0.1:{free_port()}"
    assert "cannot connect" in softsense("service", "ph", *flags, succeeds=False).stderr
