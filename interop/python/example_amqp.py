import os

from proton import Message
from proton.utils import BlockingConnection

connection = BlockingConnection(os.environ.get("TIDINGS_AMQP", "localhost:5672"))
connection.create_sender("queue:orders").send(Message("order 42", durable=True))

receiver = connection.create_receiver("queue:orders")
print(receiver.receive().body)
receiver.accept()
connection.close()
