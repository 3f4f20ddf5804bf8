package message

type amqpCodec struct{ codec }
