package message

type openWireCodec struct{ codec }
