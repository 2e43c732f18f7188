"""The OPC UA client against asyncua's server."""

import ssl
import stat
import struct
import time
import tomllib
from datetime import UTC, datetime

import pytest
from asyncua import ua
from asyncua.common.utils import Buffer
from asyncua.ua.ua_binary import struct_to_binary
from hypothesis import given, settings
from hypothesis import strategies as st

from softsense_agent.app.loading import ConfigError
from softsense_agent.app.setup import prepare
from softsense_agent.sources.opcua.values import read_values
from tests.support.commands import softsense, wait_until
from tests.support.opcua_server import POLICIES, OpcUaServer
from tests.support.polling import configure
from tests.support.proxy import Proxy

IDS, CODES = ua.ObjectIds, ua.StatusCodes
FLOW = 'flow = { node = "nsu=urn:plant;s=Flow", unit = "m3/h" }'
GOOD, DOWN = {"flow": 120.5}, {"flow": "no_reply"}


def table(url, *signals, keys='security = "none"'):
    return "\n".join(["[[opcua]]", f'url = "{url}"', keys, "[opcua.signals]", *(signals or [FLOW])])


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    with OpcUaServer(tmp_path_factory.mktemp("open")) as server:
        server.add("Levels", [1.5, 2.5])
        server.add("Pump", True)
        server.add("Text", "7.25")
        server.add("Since", datetime.now(UTC))
        server.add(17, 3.0)
        server.add("Twin", 1.0)
        server.add("Twin", 2.0, namespace=3)
        yield server


@pytest.fixture
def server(shared_server):
    server, namespaces = shared_server, shared_server.get(IDS.Server_NamespaceArray)
    yield server
    server.poisoned, server.most_read = None, 10**6
    server.set("Flow", 120.5)
    server.set(IDS.Server_NamespaceArray, namespaces)
    server.set(IDS.Server_ServerStatus_State, 0, kind=ua.VariantType.Int32)
    server.set(IDS.Server_ServerCapabilities_OperationLimits_MaxNodesPerRead, 0)


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    policies = [POLICIES.Basic256Sha256_SignAndEncrypt, POLICIES.Aes256Sha256RsaPss_Sign]
    with OpcUaServer(tmp_path_factory.mktemp("secure"), policies, {"agent": "s3cret"}) as server:
        yield server


def test_every_way_to_name_a_node_and_no_bad_one_spoils_another(server, poller):
    signals = {
        'node = "ns=2;s=Flow"': 120.5,
        'node = "nsu=urn:plant;i=17", scale = 0.1': 0.3,
        'path = "Inlet/pH"': 7,
        'path = ["Objects", "Inlet", "Pump"]': 1,
        'path = "Inlet/Text"': 7.25,
        'path = "Inlet/Levels", index = 1': 2.5,
        'path = "Inlet/Levels", index = 2': "undecoded",
        'path = "Inlet/Levels"': "undecoded",
        'path = "Inlet/Since"': "undecoded",
        'path = "Inlet/Twin"': "device_error",
        'path = "Inlet/Flwo"': "device_error",
        'path = "Inlet"': "device_error",
        'node = "ns=2;s=Gone"': "device_error",
        'node = "nsu=urn:gone;s=Flow"': "device_error",
        'node = "ns=2;g=09087e75-8e5e-499b-954f-f2a9603db28a"': "device_error",
        'node = "ns=2;b=AQI="': "device_error",
        'path = "Inlet/Flow", unit = "L/s"': "wrong_unit",
        'path = "Inlet/Flow", unit = "m3/d", scale = 24': 2892,
        'path = "Inlet/Flow", unit = "m3/h", scale = 3.6, source_unit = "L/s"': "wrong_unit",
        'path = "Inlet/Flow", unit = "cmh", source_unit = "m3/h"': 120.5,
    }
    agent = poller(table(server.url, *(f"'{keys}' = {{ {keys} }}" for keys in signals)))
    assert agent.cycle() == signals
    assert "Did you mean 'Flow'?" in agent.health.problem
    server.reads.clear()
    assert agent.cycle() == signals
    assert len(server.reads) == 1


def test_status_codes_become_quality(server, poller):
    agent, doubtful = poller(table(server.url)), (5, "doubtful")
    for status, expected in {
        CODES.GoodClamped: 5,
        CODES.GoodLocalOverride: doubtful,
        0x600: doubtful,
        CODES.UncertainSensorNotAccurate: doubtful,
        CODES.UncertainLastUsableValue: "stale",
        CODES.UncertainNoCommunicationLastUsableValue | 0x700: "stale",
        CODES.UncertainInitialValue: "no_value",
        CODES.BadSensorFailure: "device_status",
        CODES.BadNoCommunication: "no_reply",
        0xC1230000: "device_status",
    }.items():
        server.set("Flow", 5.0, status)
        assert agent.cycle() == {"flow": expected}, hex(status)


@pytest.mark.parametrize("announced", [True, False])
def test_the_limit_on_nodes_is_heeded(server, poller, announced):
    server.most_read = 5
    server.set(IDS.Server_ServerCapabilities_OperationLimits_MaxNodesPerRead, 5 * announced)
    agent = poller(table(server.url, *(f's{n} = {{ path = "Inlet/Flow" }}' for n in range(23))))
    server.reads.clear()
    assert set(agent.cycle().values()) == {120.5}
    if not announced:
        server.reads.clear()
        assert set(agent.cycle().values()) == {120.5}
    assert max(server.reads) <= 5


def test_a_node_that_fails_a_whole_read_is_read_apart(server, poller):
    server.poisoned = "pH"
    agent = poller(table(server.url, 'ph = { path = "Inlet/pH" }', FLOW))
    assert agent.cycle() == GOOD | {"ph": "device_status"}


def test_a_node_that_appears_later_has_its_unit_checked_first(server, poller):
    agent = poller(table(server.url, 'late = { node = "ns=2;s=Late", unit = "bar" }'))
    assert agent.cycle() == {"late": "device_error"}
    server.add("Late", 1.0, unit="kPa")
    assert [agent.cycle()["late"] for _ in range(2)] == ["device_error", "wrong_unit"]


def test_a_uri_follows_its_namespace_and_an_index_that_moved_is_bad(server, poller):
    signals = 'uri = { node = "nsu=urn:plant;s=Twin" }', 'index = { node = "ns=2;s=Twin" }'
    agent = poller(table(server.url, *signals))
    assert agent.cycle() == {"uri": 1, "index": 1}
    server.set(IDS.Server_NamespaceArray, ["ua", "own", "urn:other", "urn:plant"])
    assert agent.cycle() == {"uri": 2, "index": "device_error"}


def test_a_server_that_is_not_running_gives_no_good_value(server, poller):
    agent = poller(table(server.url))
    server.set(IDS.Server_ServerStatus_State, 3, kind=ua.VariantType.Int32)
    assert agent.cycle() == DOWN
    assert "Suspended" in agent.health.problem


def test_values_need_a_heartbeat_that_changes(server, poller):
    keys = 'security = "none"\nheartbeat = { node = "ns=2;s=Beat", within = "1min" }'
    server.add("Beat", 1.0)
    agent = poller(table(server.url, keys=keys))
    assert agent.cycle() == {"flow": "stale"}
    server.set("Beat", 2.0)
    assert agent.cycle() == GOOD
    agent.clock.ahead += 61
    assert agent.cycle() == {"flow": "stale"}


def test_a_hung_link_leaves_nothing_good_and_mends_itself(server, poller):
    with Proxy(server.port) as proxy:
        keys = 'security = "none"\ntimeout = "2s"'
        agent = poller(table(f"opc.tcp://127.0.0.1:{proxy.port}", keys=keys))
        agent.until(GOOD)
        proxy.swallowing = True
        agent.clock.ahead += 10
        assert agent.cycle(patience=0.05) == {"flow": "stale"}
        wait_until(lambda: "did not answer within 2s" in (agent.health.problem or ""))
        proxy.swallowing = False
        agent.until(GOOD)
        assert agent.health.problem is None


def test_a_restarted_server_is_found_again(poller, tmp_path):
    with OpcUaServer(tmp_path) as server:
        agent = poller(table(server.url))
        assert agent.cycle() == GOOD
        server.run(server.server.stop())
        assert agent.cycle() == DOWN
        server.set("Flow", 99.0)
        server.run(server.server.start())
        agent.until({"flow": 99})


def login(tmp_path, password="s3cret"):
    (tmp_path / "password").write_text(password)
    return 'username = "agent"\npassword_file = "password"\n'


@pytest.mark.parametrize("security", ["encrypt", "sign"])
def test_a_trusted_server_is_read_and_its_channel_renewed(secure, poller, tmp_path, security):
    (tmp_path / "plc.pem").write_text(ssl.DER_cert_to_PEM_cert(secure.identity.certificate))
    keys = login(tmp_path) + 'server_certificate = "plc.pem"\n'
    keys += 'security = "sign"' if security == "sign" else ""
    replies = []
    with Proxy(secure.port, lambda data: replies.append(data) or data) as proxy:
        agent = poller(table(f"opc.tcp://127.0.0.1:{proxy.port}", keys=keys), folder=tmp_path)
        assert agent.cycle(30) == GOOD, agent.health
        session, logins = agent.sources[0]._session, len(secure.logins)
        session._renewed -= 3000
        assert [agent.cycle(), agent.cycle()] == [GOOD, GOOD]
        assert time.monotonic() - session._renewed < 100
        assert len(secure.logins) == logins
    assert (b"urn:other" in b"".join(replies)) == (security == "sign")
    assert stat.S_IMODE((tmp_path / "state/opcua/client.key").stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("", "not trusted yet"),
        (f'server_fingerprint = "{"ab" * 32}"', "not the trusted one"),
        ('security = "none"', "no endpoint"),
    ],
)
def test_no_password_goes_to_a_server_that_is_not_trusted(secure, poller, tmp_path, keys, words):
    secure.logins.clear()
    agent = poller(table(secure.url, keys=login(tmp_path) + keys), folder=tmp_path)
    assert agent.cycle(30) == DOWN
    assert words in agent.health.problem
    assert secure.logins == []


def test_the_default_never_falls_back_to_no_security(server, poller, tmp_path):
    keys = f'server_fingerprint = "{server.fingerprint}"'
    agent = poller(table(server.url, keys=keys), folder=tmp_path)
    assert agent.cycle() == DOWN
    assert "It offers: none" in agent.health.problem


@pytest.mark.parametrize("refusal", [b"ERR", b"MSG"])
def test_a_server_that_refuses_our_certificate_is_told_which_to_trust(
    secure, poller, tmp_path, refusal
):
    status = ua.StatusCode(CODES.BadSecurityChecksFailed)
    fault = ua.ServiceFault(ResponseHeader=ua.ResponseHeader(ServiceResult=status))
    body = {
        b"ERR": struct.pack("<Ii", status.value, -1),
        b"MSG": struct.pack("<4I", 0, 0, 1, 1) + struct_to_binary(fault),
    }[refusal]

    def refuse(reply):
        is_channel = reply.startswith(b"OPN") and b"#None" not in reply
        return refusal + b"F" + struct.pack("<I", 8 + len(body)) + body if is_channel else reply

    keys = f'server_fingerprint = "{secure.fingerprint}"'
    with Proxy(secure.port, refuse) as proxy:
        agent = poller(table(f"opc.tcp://127.0.0.1:{proxy.port}", keys=keys), folder=tmp_path)
        assert agent.cycle(30) == DOWN
    assert "state/opcua/client.der" in agent.health.problem


def test_a_wrong_password_is_not_tried_in_every_cycle(secure, poller, tmp_path):
    keys = login(tmp_path, "wrong") + f'server_fingerprint = "{secure.fingerprint}"'
    secure.logins.clear()
    agent = poller(table(secure.url, keys=keys), folder=tmp_path)
    assert [agent.cycle(30) for _ in range(3)] == [DOWN] * 3
    assert "refused the login" in agent.health.problem
    assert secure.logins == ["agent"]


def test_commissioning_by_pasting_what_probe_prints(secure, tmp_path):
    path = tmp_path / "agent.toml"

    def write(keys, signals='flow = { node = "FILL IN" }'):
        path.write_text('name = "a"\n' + table(secure.url, signals, keys=login(tmp_path) + keys))

    write("", FLOW)
    with pytest.raises(ConfigError, match="no server is trusted"):
        prepare(path)
    trust = f'server_fingerprint = "{secure.fingerprint}"'
    assert trust in softsense("probe", path, "--browse", succeeds=False).stderr
    write(trust)
    found = softsense("probe", path, "--search", "inlet FLOW").stdout
    assert tomllib.loads(found) == {"Flow": {"node": "nsu=urn:plant;s=Flow", "unit": "m³/h"}}
    write(trust, softsense("probe", path, "--browse", "Inlet").stdout)
    assert "2 of 2 signals are usable" in softsense("probe", path).stdout
    assert prepare(path).units == {"Flow": "m³/h", "pH": ""}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (table("tcp://plc:4840"), "opc.tcp://HOST"),
        (table("opc.tcp://me:pw@plc"), "keep the login out"),
        (table("opc.tcp://plc", 'x = { node = "Flow" }'), "not a node id"),
        (table("opc.tcp://plc", 'x = { node = "ns=2;i=4294967296" }'), "not a node id"),
        (table("opc.tcp://plc", "x = {}"), "either node"),
        (table("opc.tcp://plc", keys='server_fingerprint = "ab"'), "SHA-256"),
    ],
)
def test_a_faulty_table_says_why(text, words):
    with pytest.raises(ConfigError, match=words):
        configure(text)


KINDS = ua.VariantType
VARIANTS = st.one_of(
    st.none(),
    st.builds(ua.Variant, st.integers(-128, 127), st.sampled_from([*map(KINDS, (2, 4, 6, 8))])),
    st.builds(ua.Variant, st.integers(0, 255), st.sampled_from([*map(KINDS, (3, 5, 7, 9))])),
    st.builds(ua.Variant, st.floats(width=32, allow_nan=False), st.just(KINDS.Float)),
    st.builds(ua.Variant, st.floats(allow_nan=False) | st.booleans() | st.text()),
    st.builds(ua.Variant, st.lists(st.floats(allow_nan=False), min_size=1)),
)
STATUSES = st.none() | st.integers(0, 2**32 - 1).map(ua.StatusCode)
TIMES, PICOS = st.sampled_from([None, datetime(2024, 1, 1, tzinfo=UTC)]), st.sampled_from([None, 9])


@settings(max_examples=100)
@given(st.lists(st.tuples(VARIANTS, STATUSES, TIMES, TIMES, PICOS, PICOS), max_size=6))
def test_values_decode_as_asyncua_encoded_them(fields):
    response = ua.ReadResponse(Results=[ua.DataValue(*each) for each in fields])
    assert read_values(Buffer(struct_to_binary(response))) == [
        (variant and variant.Value, status.value if status else 0) for variant, status, *_ in fields
    ]
