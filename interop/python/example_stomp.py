import os
import queue

import stomp
from stomp.utils import Frame

host, port = os.environ.get("TIDINGS_STOMP", "localhost:61613").split(":")
inbox: queue.Queue[Frame] = queue.Queue()


class Listener(stomp.ConnectionListener):
    def on_message(self, frame: Frame) -> None:
        inbox.put(frame)


# Without a content-length, JMS consumers get a TextMessage.
connection = stomp.Connection12([(host, int(port))], auto_content_length=False)
connection.set_listener("inbox", Listener())
connection.connect(wait=True)
connection.subscribe("/queue/orders", id="1", ack="client-individual")
connection.send("/queue/orders", "order 42")

frame = inbox.get()
print(frame.body)
connection.ack(frame.headers["ack"])
connection.disconnect(receipt="bye")
