"""The STOMP side of the tests across protocols. The Java side is tidings.across.Agent."""

import base64
import json
import threading
import time
from typing import Any
from urllib.parse import parse_qsl

from stomp.utils import Frame

from stomp_client import Client

PROTOCOLS = ["openwire", "amqp", "stomp"]
SHARE = 10
HEADERS = ["message-id", "correlation-id", "type", "priority", "persistent", "expires", "timestamp", "reply-to"]
HEADERS += ["JMSXGroupID", "JMSXGroupSeq"]
PROPERTIES = {
    "aBoolean": "true", "aByte": "-1", "aShort": "2", "anInt": "3", "aLong": "9007199254740993",
    "aFloat": "1.5", "aDouble": "2.0", "aString": "a:b\\c é",
}  # fmt: skip
PROPERTY_TYPES = "aBoolean=boolean&aByte=byte&aShort=short&anInt=int&aLong=long&aFloat=float&aDouble=double"
ITEMS = [True, -1, 2, 3, 9007199254740993, 1.5, 2.0, "é", "AP8=", "c"]
ITEM_TYPES = ["boolean", "byte", "short", "int", "long", "float", "double", "string", "bytes", "char"]
BODIES = {
    "none": b"",
    "text": "grüß 😀\0!".encode(),
    "bytes": b"\x00\xff",
    "map": json.dumps({str(i): item for i, item in enumerate(ITEMS)}).encode(),
    "stream": json.dumps(ITEMS).encode(),
    "object": b"\xac\xed\x00\x05t\x00\x06opaque",
}


def report(key: str, value: str) -> None:
    print(f"{key}\t{value}", flush=True)


def describe_value(value: Any, type_name: str | None) -> str:
    type_name = type_name or {bool: "boolean", int: "long", str: "string"}[type(value)]
    text = str(float(value)) if type_name in ("float", "double") else str(value)
    return f"{type_name}:{text.lower() if type_name == 'boolean' else text}"


def describe_body(headers: dict[str, str], body: bytes) -> str:
    kind = headers.get("amq-msg-type", "bytes" if "content-length" in headers else "text")
    if kind == "object":
        body = body.removesuffix(b"\x79")  # The ActiveMQ client ends its stream with a reset mark.
    if kind not in ("map", "stream"):
        return f"{kind} {base64.b64encode(body).decode()}"
    items, types = json.loads(body), dict(parse_qsl(headers["body-types"]))
    entries = sorted(items.items()) if kind == "map" else enumerate(items)
    return f"{kind} " + " ".join(f"{key}={describe_value(item, types.get(str(key)))}" for key, item in entries)


def describe(headers: dict[str, str], body: bytes) -> str:
    types = dict(parse_qsl(headers["property-types"]))
    parts = [f"{name}={headers.get(name)}" for name in HEADERS]
    parts += [f"{name}={describe_value(headers[name], types.get(name))}" for name in sorted(PROPERTIES)]
    return " ".join([*parts, describe_body(headers, body)])


def send_samples(client: Client, to: str) -> None:
    now = int(time.time() * 1000)
    for kind, body in BODIES.items():
        headers = PROPERTIES | {
            "property-types": PROPERTY_TYPES,
            "body-types": "&".join(f"{i}={name}" for i, name in enumerate(ITEM_TYPES)),
            "amq-msg-type": kind, "content-length": str(len(body)), "type": kind, "correlation-id": "c-1",
            "priority": "7", "persistent": "true", "timestamp": str(now), "expires": str(now + 3_600_000),
            "reply-to": "/topic/answers", "JMSXGroupID": "g", "JMSXGroupSeq": "3",
        }  # fmt: skip
        receipt = client.confirmed("send", f"/queue/samples.stomp.{to}", body, **headers)
        report(f"sent stomp {to} {kind}", describe(headers | {"message-id": receipt.headers["message-id"]}, body))


def receive_samples(client: Client, sender: str) -> None:
    client.confirmed("subscribe", f"/queue/samples.{sender}.stomp", sender)
    for _ in BODIES:
        frame = client.receive()
        report(f"received {sender} stomp {frame.headers['type']}", describe(frame.headers, frame.body))


class Responder(Client):
    def on_message(self, frame: Frame) -> None:
        headers = {"correlation-id": frame.headers["message-id"]}
        self.connection.send(frame.headers["reply-to"], b"stomp answers " + frame.body, headers=headers)


def ask(client: Client, whom: str) -> None:
    client.confirmed("subscribe", f"/temp-queue/{whom}", f"replies from {whom}")
    receipt = client.confirmed("send", f"/queue/requests.{whom}", "stomp", **{"reply-to": f"/temp-queue/{whom}"})
    reply = client.receive()
    correlated = reply.headers["correlation-id"] == receipt.headers["message-id"]
    report(f"reply stomp {whom}", f"{reply.body.decode()}, correlated {str(correlated).lower()}")


def take_share() -> None:
    client, taken = Client(), []
    headers = {"durable-subscription-name": "workers", "shared": "true", "activemq.prefetchSize": "1"}
    client.confirmed("subscribe", "/topic/jobs", "jobs", "client-individual", **headers)
    for _ in range(SHARE):
        frame = client.receive()
        taken.append(frame.body.decode())
        client.connection.ack(frame.headers["ack"])
    client.confirmed("disconnect")
    report("share stomp", " ".join(taken))


def main() -> None:
    client = Client()
    Responder().confirmed("subscribe", "/queue/requests.stomp", "requests")
    for job in range(SHARE * len(PROTOCOLS)):
        client.confirmed("send", "/topic/jobs", str(job))
    for step in (send_samples, receive_samples, ask):
        for protocol in PROTOCOLS:
            step(client, protocol)
    take_share()
    report("done", "")
    threading.Event().wait()


if __name__ == "__main__":
    main()
