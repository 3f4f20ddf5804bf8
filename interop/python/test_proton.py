import os
import uuid

import pytest
from proton import Delivery, Message, int32
from proton.reactor import Container, Copy, DurableSubscription, Selector
from proton.utils import BlockingConnection, LinkDetached, SyncRequestResponse

from stomp_client import PATIENCE, Client


@pytest.fixture
def name():
    return uuid.uuid4().hex


@pytest.fixture
def connect():
    connections = []

    def connect(container_id=None):
        container = Container()
        container.container_id = container_id or container.container_id
        connections.append(BlockingConnection(os.environ["TIDINGS_AMQP"], timeout=PATIENCE, container=container))
        return connections[-1]

    yield connect
    for connection in connections:
        connection.close()


def send(connection, address, *messages):
    sender = connection.create_sender(address)
    for message in messages:
        sender.send(message)
    sender.close()


@pytest.mark.parametrize("body", ["grüß", b"\x00\xff", {"a": [1, 2.5]}, [1, "b", None], uuid.UUID(int=7), None])
def test_a_message_arrives_as_it_was_sent(connect, name, body):
    connection = connect()
    sent = Message(body, id=uuid.uuid4(), durable=True, subject="s", properties={"n": int32(1), "ok": True})
    send(connection, name, sent)
    got = connection.create_receiver(name).receive()
    assert (got.body, got.id, got.subject, got.properties) == (body, sent.id, "s", {"n": 1, "ok": True})


def test_a_message_larger_than_a_frame(connect, name):
    connection, body = connect(), os.urandom(3 << 20)
    send(connection, name, Message(body, durable=True))
    assert connection.create_receiver(name).receive().body == body


def test_selectors_and_browsing(connect, name):
    connection = connect()
    send(connection, name, *[Message(n, properties={"n": n}) for n in range(3)])
    browser = connection.create_receiver(name, name="browser", options=Copy())
    assert [browser.receive().body for _ in range(3)] == [0, 1, 2]
    assert connection.create_receiver(name, options=Selector("n > 1")).receive().body == 2


def test_a_bad_selector_is_refused(connect, name):
    with pytest.raises(LinkDetached, match="at character 5"):
        connect().create_receiver(name, options=Selector("a = 'b"))


def test_a_released_message_returns_and_a_rejected_one_is_dead_lettered(connect, name):
    connection = connect()
    send(connection, name, Message("bad", properties={"case": name}))
    receiver = connection.create_receiver(name)
    for outcome in [Delivery.RELEASED, Delivery.REJECTED]:
        assert receiver.receive().body == "bad"
        receiver.settle(outcome)
    assert connection.create_receiver("ActiveMQ.DLQ", options=Selector(f"case = '{name}'")).receive().body == "bad"


def test_a_durable_subscription_collects_while_its_client_is_away(connect, name):
    def subscribe(connection):
        return connection.create_receiver(f"topic:{name}", name="audit", options=DurableSubscription())

    first = connect(name)
    receiver = subscribe(first)
    first.close()
    del receiver
    send(connect(), f"topic:{name}", Message("missed"))
    assert subscribe(connect(name)).receive().body == "missed"


def test_a_request_is_answered_by_a_stomp_client(connect, name):
    server = Client()
    server.on_message = lambda request: server.connection.send(
        request.headers["reply-to"], request.body.upper(), **{"correlation-id": request.headers["correlation-id"]}
    )
    server.confirmed("subscribe", f"/queue/{name}", "s")
    assert SyncRequestResponse(connect(), name).call(Message("ping")).body == "PING"
