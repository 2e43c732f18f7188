import hashlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from nacl.signing import SigningKey

from softsense_agent.core.errors import SoftsenseError
from softsense_agent.remote.protocol import Push, Rollback
from softsense_agent.remote.trust import (
    TICKET_LIFE,
    Gate,
    RefusedError,
    add_piece,
    check_version,
    sign,
    split_push,
)
from softsense_agent.sensor.history_file import history_header
from softsense_agent.sensor.model import MAX_MODEL_BYTES, identify

KEY, OTHER_KEY = b"k" * 32, b"o" * 32
TRUSTED = {bytes(SigningKey(KEY).verify_key): "trainer"}


def new_gate(secret=b"first start"):
    return Gate("plant1", TRUSTED, secret)


def order_for(gate, key=KEY, agent="plant1"):
    return sign(Rollback(agent=agent, ticket=gate.ticket(0), sensor="cod", version=1), key)


def piece(data, offset, length, **changes):
    digest, part = hashlib.sha256(data).digest(), data[offset : offset + length]
    whole = Push(sensor="cod", sha256=digest, size=len(data), offset=offset, piece=part)
    return replace(whole, **changes)


def test_a_signed_order_is_admitted_once():
    gate = new_gate()
    signed = order_for(gate)
    order, key = gate.admit(signed, 1)
    assert (order.sensor, key) == ("cod", "trainer")
    gate.admit(order_for(gate), 2)
    with pytest.raises(RefusedError, match="replay"):
        gate.admit(signed, TICKET_LIFE)


def test_an_order_that_was_held_back_expires():
    gate = new_gate()
    with pytest.raises(RefusedError, match="too old"):
        gate.admit(order_for(gate), TICKET_LIFE + 1)


def test_a_recorded_order_is_worthless_after_a_restart():
    with pytest.raises(RefusedError, match="before the agent restarted"):
        new_gate(b"second start").admit(order_for(new_gate()), 1)


def test_an_order_for_another_box_is_refused():
    gate = new_gate()
    with pytest.raises(RefusedError, match="meant for plant2"):
        gate.admit(order_for(gate, agent="plant2"), 1)


def test_an_unknown_key_is_refused_even_under_a_trusted_name():
    gate = new_gate()
    signed = order_for(gate, OTHER_KEY)
    with pytest.raises(RefusedError, match="not trusted"):
        gate.admit(signed, 1)
    with pytest.raises(RefusedError, match="altered"):
        gate.admit(replace(signed, key=next(iter(TRUSTED))), 1)


def test_with_no_trusted_key_nothing_is_admitted():
    with pytest.raises(RefusedError, match="trusts no key"):
        Gate("plant1", {}, b"first start").admit(order_for(new_gate()), 1)


@settings(max_examples=60)
@given(st.sampled_from(["key", "order", "signature"]), st.integers(0, 999), st.integers(0, 255))
def test_any_change_to_a_message_is_refused(part, place, flip):
    gate = new_gate()
    signed = order_for(gate)
    data = bytearray(getattr(signed, part))
    if flip:
        data[place % len(data)] ^= flip
    else:
        del data[place % len(data) :]
    with pytest.raises(RefusedError):
        gate.admit(replace(signed, **{part: bytes(data)}), 1)
    gate.admit(signed, 1)  # and the attempt has not used up the ticket


@pytest.mark.parametrize("ticket", ["", "nan:0:", "999999:0:00", "é:é:é"])
def test_a_made_up_ticket_is_refused(ticket):
    with pytest.raises(RefusedError, match="Send it anew"):
        new_gate().admit(sign(Rollback(agent="plant1", ticket=ticket, sensor="cod"), KEY), 1)


@pytest.mark.parametrize("version", [0, 4, 6, 2**62])
def test_only_the_next_version_is_taken(version):
    check_version(Rollback(sensor="cod", version=5), 4)
    with pytest.raises(RefusedError, match="the next is 5"):
        check_version(Rollback(sensor="cod", version=version), 4)


@settings(max_examples=30)
@given(st.binary(min_size=1, max_size=200), st.integers(1, 70))
def test_pieces_make_the_model_even_if_each_is_sent_twice(data, length):
    *earlier, last = (piece(data, at, length) for at in range(0, len(data), length))
    received = {}
    assert all(add_piece(received, each) is None for each in earlier for _ in range(2))
    assert add_piece(received, last) == data
    assert not received


@pytest.mark.parametrize(
    ("push", "reason"),
    [
        (piece(b"model", 0, 5, piece=b"other"), "not those that were signed"),
        (piece(b"model", 0, 5, size=3), "not those that were signed"),
        (piece(b"model", 2, 3), "interrupted"),
        (piece(b"model", 0, 5, size=MAX_MODEL_BYTES + 1), "over the limit"),
    ],
)
def test_pieces_that_do_not_add_up_are_refused(push, reason):
    with pytest.raises(RefusedError, match=reason):
        add_piece({}, push)


def test_a_history_is_taken_only_with_its_own_model():
    history = history_header(identify(b"model")) + b"rows"
    push = piece(b"model" + history, 0, 99, history_size=len(history))
    assert split_push(add_piece({}, push), push) == (b"model", history)
    with pytest.raises(SoftsenseError, match="not the history of"):
        split_push(b"other" + history, push)
    with pytest.raises(RefusedError, match="not those that were signed"):
        add_piece({}, piece(b"model" + history, 0, 99, piece=b"model" + history[:-1] + b"!"))
