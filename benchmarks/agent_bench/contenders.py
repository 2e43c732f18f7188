"""How to start each program on the workload. The gateways' calls home are switched off."""

import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.agent_bench.workload import PERIOD, SIGNALS, SOFTSENSE, Bench, signal_names

_THINGSBOARD_MAIN = """
import logging, sys
from tb_device_mqtt import TBDeviceMqttClient
from thingsboard_gateway.tb_utility.tb_updater import TBUpdater
from thingsboard_gateway.tb_utility.tb_utility import TBUtility
TBUpdater.check_for_new_version = lambda self: None
TBUtility.install_package = lambda name, *_, **__: sys.exit(f"install {name} first")
# It sends nothing until its server has named its rate limits, and Mosquitto never will.
TBDeviceMqttClient.request_service_configuration = lambda self, answer: answer(0, {"error": "none"})
logging.disable(logging.WARNING)  # or it pays for a deprecation warning on every value
from thingsboard_gateway.gateway.tb_gateway_service import TBGatewayService
TBGatewayService(sys.argv[1])
"""


class Contender(NamedTuple):
    name: str
    topic: str
    command: Callable[[Bench, int], list[object]]  # given the analyzer's port
    signals: int = SIGNALS


def polls_in(payload: bytes) -> list[int]:
    """Return the poll numbers in any contender's message."""
    return list(map(int, re.findall(rb'(?:"poll|_at0)": ?(?:\{"value":)?(\d+)', payload)))


def softsense(signals: int = SIGNALS, sensors: int = 1) -> Contender:
    def command(bench: Bench, port: int) -> list[object]:
        return [*SOFTSENSE, "run", bench.configure(port, f"{PERIOD}s", signals, sensors)]

    # `signals` is the last message of a cycle, after every estimate.
    return Contender("softsense", "softsense/bench/signals", command, signals)


def bare_script() -> Contender:
    def command(bench: Bench, port: int) -> list[object]:
        script, names = Path(__file__).with_name("bare_script.py"), signal_names(SIGNALS)
        return [sys.executable, script, port, bench.broker_port, bench.model, PERIOD, *names]

    return Contender("bare script", "script/values", command)


def node_red(installed: Path) -> Contender:
    def command(bench: Bench, port: int) -> list[object]:
        home = bench.folder / "node-red"
        home.mkdir()
        settings = {
            "telemetry": {"enabled": False, "updateNotification": False},
            "externalModules": {"autoInstall": False, "palette": {"allowInstall": False}},
            "httpAdminRoot": False,  # no editor and no web server: its cheapest form
            "httpNodeRoot": False,
            "uiHost": "127.0.0.1",
            "credentialSecret": False,
        }
        (home / "settings.js").write_text(f"module.exports = {json.dumps(settings)}")
        (home / "flows.json").write_text(json.dumps(_flows(port, bench.broker_port)))
        red = installed / "node_modules/node-red/red.js"
        return ["node", red, "--no-telemetry", "--userDir", home, "flows.json"]

    return Contender("Node-RED", "node-red/values", command)


def _flows(modbus_port: int, broker_port: int) -> list[dict[str, object]]:
    decode = (
        f"const names = {json.dumps(signal_names(SIGNALS))}, values = {{}};"
        "names.forEach((name, i) => values[name] = msg.responseBuffer.buffer.readFloatBE(4 * i));"
        "return {payload: JSON.stringify(values)};"
    )
    client = {"clienttype": "tcp", "tcpHost": "127.0.0.1", "tcpPort": modbus_port, "unit_id": 1}
    client |= {"tcpType": "DEFAULT", "bufferCommands": True, "commandDelay": 1}
    client |= {"clientTimeout": 1000, "reconnectOnTimeout": True, "reconnectTimeout": 2000}
    read = {"dataType": "HoldingRegister", "adr": 0, "quantity": 2 * SIGNALS, "unitid": 1}
    read |= {"rate": round(1000 * PERIOD), "rateUnit": "ms", "server": "client"}
    broker = {"broker": "127.0.0.1", "port": broker_port, "autoConnect": True}
    out = {"topic": "node-red/values", "qos": "1", "broker": "broker"}
    place = {"z": "tab", "x": 0, "y": 0}
    return [
        {"id": "tab", "type": "tab"},
        {"id": "client", "type": "modbus-client", **client},
        {"id": "broker", "type": "mqtt-broker", **broker},
        {"id": "read", **place, "type": "modbus-read", "wires": [["decode"], []], **read},
        {"id": "decode", **place, "type": "function", "func": decode, "wires": [["out"]]},
        {"id": "out", **place, "type": "mqtt out", "wires": [], **out},
    ]


def thingsboard(environment: Path) -> Contender:
    def command(bench: Bench, port: int) -> list[object]:
        home = bench.folder / "thingsboard"
        home.mkdir()
        (bench.folder / "logs").mkdir()
        # One request for the whole block, as the others make.
        block = {"tag": "${unitId}_${type}_at${address}", "address": f"0-{2 * SIGNALS - 1}"}
        block |= {"type": "32float", "functionCode": 3, "objectsCount": 2}
        block |= {"maxRegistersPerRequest": 2 * SIGNALS}
        device = {"host": "127.0.0.1", "port": port, "type": "tcp", "method": "socket", "unitId": 1}
        device |= {"deviceName": "bench", "byteOrder": "BIG", "wordOrder": "BIG", "timeout": 5}
        device |= {"pollPeriod": round(1000 * PERIOD), "timeseries": [block], "attributes": []}
        (home / "modbus.json").write_text(json.dumps({"master": {"slaves": [device]}}))
        (home / "tb_gateway.json").write_text(json.dumps(_gateway(home, bench.broker_port)))
        return [environment / "bin/python", "-c", _THINGSBOARD_MAIN, home / "tb_gateway.json"]

    return Contender("ThingsBoard gateway", "v1/gateway/telemetry", command)


def _gateway(home: Path, broker_port: int) -> dict[str, object]:
    return {
        "thingsboard": {
            "host": "127.0.0.1",
            "port": broker_port,
            "remoteShell": False,
            "remoteConfiguration": False,
            "statistics": {"enable": False},
            "security": {"type": "accessToken", "accessToken": "bench"},
            "qos": 1,
            "reportStrategy": {"type": "ON_RECEIVED"},
        },
        "storage": {
            "type": "file",
            "data_folder_path": f"{home}/data/",
            "max_file_count": 10,
            "max_read_records_count": 10,
            "max_records_per_file": 10000,
        },
        "grpc": {"enabled": False},
        "connectors": [{"type": "modbus", "name": "modbus", "configuration": "modbus.json"}],
    }
