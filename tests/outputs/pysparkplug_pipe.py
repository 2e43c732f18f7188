"""Runs beside pysparkplug: a line of "KIND HEX" in, a line of JSON out."""

import json
import sys

import pysparkplug as psp
from pysparkplug._protobuf import Payload


def decode(kind, data):
    message, raw = getattr(psp, kind).decode(data), Payload.FromString(data)
    metrics = [message.bd_seq_metric] if kind == "NDeath" else message.metrics
    return {
        "seq": raw.seq if raw.HasField("seq") else None,
        "metrics": {
            metric.name: {
                "value": metric.value,
                "null": metric.is_null,
                "type": metric.datatype.name,
                "time": metric.timestamp,
                "historical": metric.is_historical,
                **properties(entry.properties),
            }
            for metric, entry in zip(metrics, raw.metrics, strict=True)
        },
    }


def properties(found):
    values = [[each.type, getattr(each, each.WhichOneof("value"))] for each in found.values]
    return dict(zip(found.keys, values, strict=True))


def rebirth_command(wanted):
    metric = psp.Metric(1, "Node Control/Rebirth", psp.DataType.BOOLEAN, value=wanted)
    return psp.NCmd(1, (metric,)).encode().hex()


for line in sys.stdin:
    kind, data = line.split()
    data = bytes.fromhex(data)
    print(json.dumps(rebirth_command(any(data)) if kind == "NCmd" else decode(kind, data)))
