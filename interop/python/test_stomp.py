import threading
import uuid

import pytest
import stomp

from stomp_client import PATIENCE, Client, address


@pytest.fixture
def name():
    return uuid.uuid4().hex


@pytest.mark.parametrize("version", [stomp.Connection10, stomp.Connection11, stomp.Connection12])
def test_every_version_sends_receives_and_acknowledges(version, name):
    client = Client(version([address("STOMP")]))
    client.confirmed("send", f"/queue/{name}", "grüß dich", url="http://example.com:80/a")
    client.confirmed("send", f"/queue/{name}", "second")
    client.confirmed("subscribe", f"/queue/{name}", "s", "client-individual")
    first = client.receive()
    assert (first.body, first.headers["url"]) == ("grüß dich", "http://example.com:80/a")
    ids = {
        stomp.Connection10: [first.headers["message-id"]],
        stomp.Connection11: [first.headers["message-id"], "s"],
        stomp.Connection12: [first.headers.get("ack")],
    }
    client.confirmed("ack", *ids[version])
    client.confirmed("disconnect")

    successor = Client()
    successor.confirmed("subscribe", f"/queue/{name}", "s")
    assert successor.receive().body == b"second"


def test_a_transaction_commits_or_aborts_as_a_whole(name):
    client = Client()
    client.confirmed("subscribe", f"/queue/{name}", "s")
    for ending in ["abort", "commit"]:
        transaction = client.connection.begin()
        client.connection.send(f"/queue/{name}", ending, transaction=transaction)
        client.confirmed(ending, transaction)
    assert client.receive().body == b"commit"


def test_nack_retries_and_then_dead_letters(name):
    client = Client()
    client.confirmed("send", f"/queue/{name}", "poison", case=name)
    client.confirmed("subscribe", f"/queue/{name}", "work", "client-individual")
    client.confirmed("subscribe", "/queue/ActiveMQ.DLQ", "dead", selector=f"case = '{name}'")
    deliveries = 0
    while (frame := client.receive()).headers["subscription"] == "work":
        deliveries += 1
        client.connection.nack(frame.headers["ack"])
    assert (deliveries, frame.headers["original-destination"]) == (7, f"/queue/{name}")


def test_a_durable_subscription_collects_while_its_client_is_away(name):
    def subscriber():
        client = Client(**{"client-id": name})
        client.confirmed("subscribe", f"/topic/{name}", "s", selector="n > 9", **{"activemq.subscriptionName": "d"})
        return client

    subscriber().confirmed("disconnect")
    publisher = Client()
    for n in ["9", "10"]:
        publisher.confirmed("send", f"/topic/{name}", n, n=n)
    assert subscriber().receive().body == b"10"


def test_the_broker_sends_heart_beats():
    beat = threading.Event()
    client = Client(stomp.Connection12([address("STOMP")], heartbeats=(0, 1000), heart_beat_receive_scale=PATIENCE))
    client.on_heartbeat = beat.set
    assert beat.wait(PATIENCE)


def test_a_refusal_gives_its_reason(name):
    with pytest.raises(ConnectionError, match="closing ' is missing"):
        Client().confirmed("subscribe", f"/queue/{name}", "s", selector="a = 'b")


def test_over_websocket(name):
    client = Client(stomp.WSStompConnection([address("HTTP")], ws_path="/stomp"))
    client.confirmed("subscribe", f"/topic/{name}", "s")
    client.confirmed("send", f"/topic/{name}", "hello")
    assert client.receive().body == "hello"
