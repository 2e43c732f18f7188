"""The least that does the agent's job: one read, one model run, one row and one message a poll.

It has no filters, checks, lab correction or redelivery.
"""

import json
import os
import sqlite3
import struct
import sys
import time

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import onnxruntime
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from pymodbus.client import ModbusTcpClient


def main(modbus_port: int, broker_port: int, model: str, period: float, names: list[str]) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    features = session.get_inputs()[0]
    database = sqlite3.connect("script.db", isolation_level=None)
    database.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL")
    database.execute("CREATE TABLE polls (json)")
    modbus = ModbusTcpClient("127.0.0.1", port=modbus_port)
    mqtt = Client(CallbackAPIVersion.VERSION2)
    mqtt.connect("127.0.0.1", broker_port)
    mqtt.loop_start()
    count = len(names)
    while True:
        registers = modbus.read_holding_registers(0, count=2 * count).registers
        values = struct.unpack(f">{count}f", struct.pack(f">{2 * count}H", *registers))
        row = np.resize(values, (1, features.shape[1]))
        estimate = session.run(None, {features.name: row})[0].mean()
        payload = json.dumps({"y": estimate, **dict(zip(names, values, strict=True))})
        database.execute("INSERT INTO polls VALUES (?)", (payload,))
        mqtt.publish("script/values", payload, qos=1)
        time.sleep(period - time.monotonic() % period)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3], float(sys.argv[4]), sys.argv[5:])
