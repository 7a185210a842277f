"""Has Paho clients at two brokers use each feature, by every transport and version. Prints a line for each pair.

The argument is JSON: `near` and `far` with each broker's ports, the file `ca`, a `username` and a `password`, and the
`cert` and `key` of another user.
"""

import json
import queue
import socket
import sys

import paho.mqtt.client as mqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

SETUP = json.loads(sys.argv[1])
VERSIONS = {"3.1": mqtt.MQTTv31, "3.1.1": mqtt.MQTTv311, "5": mqtt.MQTTv5}
TIMEOUT_S = 10


class Client:
    def __init__(self, broker, scheme, version, name, certified=False, will=None):
        transport = "websockets" if scheme.startswith("ws") else "tcp"
        self.paho = paho = mqtt.Client(name, protocol=VERSIONS[version], transport=transport)
        self.answers = queue.Queue()
        self.messages = queue.Queue()
        paho.on_connect = lambda _client, _data, _flags, code, *_: self.answers.put(code)
        paho.on_subscribe = lambda _client, _data, _id, codes, *_: self.answers.put(codes[0])
        paho.on_message = lambda _client, _data, message: self.messages.put(message)
        if certified:
            paho.tls_set(SETUP["ca"], SETUP["cert"], SETUP["key"])
        else:
            paho.username_pw_set(SETUP["username"], SETUP["password"])
            if scheme in ("mqtts", "wss"):
                paho.tls_set(SETUP["ca"])
        if will:
            paho.will_set(will, "gone", qos=1)
        paho.reconnect_delay_set(60, 60)
        paho.connect("localhost", SETUP[broker][scheme])
        paho.loop_start()
        expect(self.answers.get(timeout=TIMEOUT_S), 0)

    def subscribe(self, topic):
        self.paho.subscribe(topic, 2)
        expect(self.answers.get(timeout=TIMEOUT_S), 2)

    def receive(self):
        return self.messages.get(timeout=TIMEOUT_S)

    def cut(self):
        """Breaks the connection beneath TLS and WebSocket."""
        with socket.fromfd(self.paho.socket().fileno(), socket.AF_INET, socket.SOCK_STREAM) as raw:
            raw.shutdown(socket.SHUT_RDWR)


def expect(actual, expected):
    assert actual == expected, f"{str(actual)[:200]} is not {str(expected)[:200]}"


def summary(message):
    return message.topic, message.payload, message.qos, bool(message.retain)


def request_and_respond(near, far, root):
    near.subscribe(f"{root}-answers")
    asked = Properties(PacketTypes.PUBLISH)
    asked.ResponseTopic = f"{root}-answers"
    asked.CorrelationData = b"\x00\xff"
    asked.UserProperty = [("unit", "bar"), ("unit", "psi")]
    near.paho.publish(f"{root}/ask", "pressure?", 1, properties=asked)
    request = far.receive().properties
    expect(request.UserProperty, asked.UserProperty)
    answered = Properties(PacketTypes.PUBLISH)
    answered.CorrelationData = request.CorrelationData
    far.paho.publish(request.ResponseTopic, "4.2", 1, properties=answered)
    answer = near.receive()
    expect((answer.payload, answer.properties.CorrelationData), (b"4.2", b"\x00\xff"))


def exercise(scheme, version):
    root = f"{scheme}-{version}"
    near = Client("near", scheme, version, f"{root}-near", certified=scheme in ("mqtts", "wss"), will=f"{root}/will")
    far = Client("far", scheme, version, f"{root}-far")

    near.paho.publish(f"{root}/mode", "automatic", 1, retain=True).wait_for_publish()
    far.subscribe(f"{root}/#")
    expect(summary(far.receive()), (f"{root}/mode", b"automatic", 1, True))

    picture = bytes(range(256)) * 300
    for qos in (0, 1, 2):
        near.paho.publish(f"{root}/camera", picture, qos)
        expect(summary(far.receive()), (f"{root}/camera", picture, qos, False))

    far.subscribe(f"$share/crew/{root}-jobs")
    near.paho.publish(f"{root}-jobs", "lift", 1)
    expect(summary(far.receive()), (f"{root}-jobs", b"lift", 1, False))

    if version == "5":
        request_and_respond(near, far, root)

    near.cut()
    expect(summary(far.receive()), (f"{root}/will", b"gone", 1, False))
    far.subscribe("$SYS/broker/uptime")
    expect(far.receive().topic, "$SYS/broker/uptime")
    far.paho.disconnect()


for scheme in ("mqtt", "mqtts", "ws", "wss"):
    for version in VERSIONS:
        exercise(scheme, version)
        print(scheme, version, flush=True)
