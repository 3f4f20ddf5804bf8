package openwire

// A Type is the byte that says what a frame or a nested object holds.
type Type uint8

// The types that clients use. Those of broker networks and stores are left out.
const (
	TypeNull                   Type = 0
	TypeWireFormatInfo         Type = 1
	TypeBrokerInfo             Type = 2
	TypeConnectionInfo         Type = 3
	TypeSessionInfo            Type = 4
	TypeConsumerInfo           Type = 5
	TypeProducerInfo           Type = 6
	TypeTransactionInfo        Type = 7
	TypeDestinationInfo        Type = 8
	TypeRemoveSubscriptionInfo Type = 9
	TypeKeepAliveInfo          Type = 10
	TypeShutdownInfo           Type = 11
	TypeRemoveInfo             Type = 12
	TypeFlushCommand           Type = 15
	TypeConnectionError        Type = 16
	TypeConsumerControl        Type = 17
	TypeConnectionControl      Type = 18
	TypeProducerAck            Type = 19
	TypeMessagePull            Type = 20
	TypeMessageDispatch        Type = 21
	TypeMessageAck             Type = 22
	TypePlainMessage           Type = 23
	TypeBytesMessage           Type = 24
	TypeMapMessage             Type = 25
	TypeObjectMessage          Type = 26
	TypeStreamMessage          Type = 27
	TypeTextMessage            Type = 28
	TypeBlobMessage            Type = 29
	TypeResponse               Type = 30
	TypeExceptionResponse      Type = 31
	TypeDataArrayResponse      Type = 33
	TypeIntegerResponse        Type = 34
	TypeQueue                  Type = 100
	TypeTopic                  Type = 101
	TypeTempQueue              Type = 102
	TypeTempTopic              Type = 103
	TypeMessageID              Type = 110
	TypeLocalTransaction       Type = 111
	TypeXATransaction          Type = 112
	TypeConnectionID           Type = 120
	TypeSessionID              Type = 121
	TypeConsumerID             Type = 122
	TypeProducerID             Type = 123
	TypeBrokerID               Type = 124
)

// IsMessage reports whether t is one of the kinds of [Message].
func (t Type) IsMessage() bool { return t >= TypePlainMessage && t <= TypeBlobMessage }

// A Command is the content of a frame.
type Command interface {
	// Type returns the frame's type byte.
	Type() Type
	// Head returns the fields that all commands share.
	Head() *Header
	fields(c *coder)
}

// A Header starts every command but the handshake.
type Header struct {
	CommandID int32
	// ResponseRequired asks for a [Response] that carries CommandID.
	ResponseRequired bool
}

// Head implements [Command].
func (h *Header) Head() *Header { return h }

func (h *Header) fields(c *coder) {
	c.int32(&h.CommandID)
	c.bool(&h.ResponseRequired)
}

// newCommand returns an empty command, or nil for a type that is none.
func newCommand(t Type) Command {
	switch t {
	case TypeWireFormatInfo:
		return &WireFormatInfo{}
	case TypeBrokerInfo:
		return &BrokerInfo{}
	case TypeConnectionInfo:
		return &ConnectionInfo{}
	case TypeSessionInfo:
		return &SessionInfo{}
	case TypeConsumerInfo:
		return &ConsumerInfo{}
	case TypeProducerInfo:
		return &ProducerInfo{}
	case TypeTransactionInfo:
		return &TransactionInfo{}
	case TypeDestinationInfo:
		return &DestinationInfo{}
	case TypeRemoveSubscriptionInfo:
		return &RemoveSubscriptionInfo{}
	case TypeKeepAliveInfo, TypeShutdownInfo, TypeFlushCommand:
		return &Signal{Kind: t}
	case TypeRemoveInfo:
		return &RemoveInfo{}
	case TypeConnectionError:
		return &ConnectionError{}
	case TypeConsumerControl:
		return &ConsumerControl{}
	case TypeConnectionControl:
		return &ConnectionControl{}
	case TypeProducerAck:
		return &ProducerAck{}
	case TypeMessagePull:
		return &MessagePull{}
	case TypeMessageDispatch:
		return &MessageDispatch{}
	case TypeResponse, TypeExceptionResponse, TypeDataArrayResponse, TypeIntegerResponse:
		return &Response{Kind: t}
	default:
		return nil
	}
}
