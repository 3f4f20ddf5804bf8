package amqp

import "math"

// A Performative is the body of a frame: a pointer to one of the types in this file,
// or to one of the SASL types. The maps in it hold only what [Encoder.Value] takes.
type Performative interface {
	encode(e Encoder) Encoder
}

// Open starts a connection (AMQP 2.7.1).
type Open struct {
	ContainerID string
	Hostname    string
	// MaxFrameSize is in bytes. Zero means no limit.
	MaxFrameSize uint32
	ChannelMax   Optional[uint16]
	// IdleTimeout is in milliseconds. Zero means none.
	IdleTimeout         uint32
	OfferedCapabilities []Symbol
	DesiredCapabilities []Symbol
	Properties          Map
}

func (p *Open) encode(e Encoder) Encoder {
	return e.begin(openType).String(p.ContainerID).optionalString(p.Hostname).
		nonzeroUint(p.MaxFrameSize).optionalUshort(p.ChannelMax).nonzeroUint(p.IdleTimeout).Null().Null().
		symbols(p.OfferedCapabilities).symbols(p.DesiredCapabilities).pairs(p.Properties).end(len(e))
}

func (f *fields) open() *Open {
	p := &Open{ContainerID: f.string(), Hostname: f.string()}
	p.MaxFrameSize, p.ChannelMax, p.IdleTimeout = f.uint(), f.optionalUshort(), f.uint()
	f.skip(2) // locales
	p.OfferedCapabilities, p.DesiredCapabilities, p.Properties = f.symbols(), f.symbols(), f.pairs()
	return p
}

// Begin starts a session (AMQP 2.7.2). [Session.Begin] makes one.
type Begin struct {
	// RemoteChannel is set in an answer, to the channel of the begin it answers.
	RemoteChannel  Optional[uint16]
	NextOutgoingID uint32
	IncomingWindow uint32
	OutgoingWindow uint32
	HandleMax      Optional[uint32]
}

func (p *Begin) encode(e Encoder) Encoder {
	return e.begin(beginType).optionalUshort(p.RemoteChannel).Uint(p.NextOutgoingID).
		Uint(p.IncomingWindow).Uint(p.OutgoingWindow).optionalUint(p.HandleMax).end(len(e))
}

func (f *fields) begin() *Begin {
	return &Begin{f.optionalUshort(), f.uint(), f.uint(), f.uint(), f.optionalUint()}
}

// A Role says which end of a link is speaking.
type Role bool

// The roles.
const (
	Sender   Role = false
	Receiver Role = true
)

// The settlement modes of a link's sender and of its receiver.
const (
	SendUnsettled uint8 = 0
	SendSettled   uint8 = 1
	SendMixed     uint8 = 2

	SettleFirst  uint8 = 0
	SettleSecond uint8 = 1
)

// Attach starts a link (AMQP 2.7.3). Links are never resumed, so it has no map of
// unsettled deliveries.
type Attach struct {
	Name               string
	Handle             uint32
	Role               Role
	SenderSettleMode   uint8
	ReceiverSettleMode uint8
	Source, Target     *Terminus
	// InitialDeliveryCount is sent only by a sender.
	InitialDeliveryCount uint32
	// MaxMessageSize is in bytes. Zero means no limit.
	MaxMessageSize      uint64
	OfferedCapabilities []Symbol
	DesiredCapabilities []Symbol
	Properties          Map
}

func (p *Attach) encode(e Encoder) Encoder {
	out := e.begin(attachType).String(p.Name).Uint(p.Handle).Bool(bool(p.Role)).
		Ubyte(p.SenderSettleMode).Ubyte(p.ReceiverSettleMode).source(p.Source).target(p.Target).Null().Null().
		optionalUint(Optional[uint32]{p.InitialDeliveryCount, p.Role == Sender})
	if p.MaxMessageSize == 0 {
		out = out.Null()
	} else {
		out = out.Ulong(p.MaxMessageSize)
	}
	return out.symbols(p.OfferedCapabilities).symbols(p.DesiredCapabilities).pairs(p.Properties).end(len(e))
}

func (f *fields) attach() *Attach {
	p := &Attach{Name: f.string(), Handle: f.mandatoryUint("handle"), Role: Role(f.bool())}
	p.SenderSettleMode, p.ReceiverSettleMode = f.ubyte(SendMixed), f.ubyte(SettleFirst)
	p.Source, p.Target = f.terminus(), f.terminus()
	f.skip(2) // unsettled deliveries
	p.InitialDeliveryCount, p.MaxMessageSize = f.uint(), f.number(math.MaxUint64).Value
	p.OfferedCapabilities, p.DesiredCapabilities, p.Properties = f.symbols(), f.symbols(), f.pairs()
	return p
}

// Flow updates a session's windows and, with a handle, a link's credit (AMQP 2.7.4).
// [Session.Append] fills in the first four fields.
type Flow struct {
	NextIncomingID Optional[uint32]
	IncomingWindow uint32
	NextOutgoingID uint32
	OutgoingWindow uint32
	Handle         Optional[uint32]
	DeliveryCount  Optional[uint32]
	LinkCredit     Optional[uint32]
	Available      Optional[uint32]
	Drain, Echo    bool
}

// Credit returns what a receiver's flow leaves to a sender whose delivery-count began
// at zero and now has the given value (AMQP 2.6.7).
func (p *Flow) Credit(deliveryCount uint32) uint32 {
	return remaining(p.LinkCredit.Value, deliveryCount-p.DeliveryCount.Value)
}

// remaining returns what is left of an allowance once what was in transit is counted.
func remaining(allowance, inTransit uint32) uint32 {
	if int32(inTransit) < 0 {
		return allowance
	}
	return allowance - min(allowance, inTransit)
}

func (p *Flow) encode(e Encoder) Encoder {
	return e.begin(flowType).optionalUint(p.NextIncomingID).Uint(p.IncomingWindow).
		Uint(p.NextOutgoingID).Uint(p.OutgoingWindow).optionalUint(p.Handle).optionalUint(p.DeliveryCount).
		optionalUint(p.LinkCredit).optionalUint(p.Available).flag(p.Drain).flag(p.Echo).end(len(e))
}

func (f *fields) flow() Flow {
	return Flow{
		f.optionalUint(), f.uint(), f.uint(), f.uint(),
		f.optionalUint(), f.optionalUint(), f.optionalUint(), f.optionalUint(), f.bool(), f.bool(),
	}
}

// Transfer carries a message, or part of one (AMQP 2.7.5). [Session.Send] makes them,
// and an [Assembler] joins them.
type Transfer struct {
	Handle        uint32
	DeliveryID    Optional[uint32]
	DeliveryTag   []byte
	MessageFormat Optional[uint32]
	Settled, More bool
	State         State
	Aborted       bool
	// Payload is the rest of the frame.
	Payload []byte
}

func (p *Transfer) encode(e Encoder) Encoder {
	return append(e.begin(transferType).Uint(p.Handle).optionalUint(p.DeliveryID).optionalBinary(p.DeliveryTag).
		optionalUint(p.MessageFormat).Bool(p.Settled).Bool(p.More).Null().state(&p.State).Null().
		flag(p.Aborted).end(len(e)), p.Payload...)
}

func (f *fields) transfer(p *Transfer, payload []byte) {
	p.Handle, p.DeliveryID, p.DeliveryTag = f.mandatoryUint("handle"), f.optionalUint(), f.bytes()
	p.MessageFormat, p.Settled, p.More = f.optionalUint(), f.bool(), f.bool()
	f.skip(1) // rcv-settle-mode
	p.State = f.state()
	f.skip(1) // resume
	p.Aborted, p.Payload = f.bool(), payload
}

// Disposition gives the state of the deliveries First to Last (AMQP 2.7.6). The ids
// are serial numbers: a range may wrap around.
type Disposition struct {
	Role        Role
	First, Last uint32
	Settled     bool
	State       State
}

func (p *Disposition) encode(e Encoder) Encoder {
	return e.begin(dispositionType).Bool(bool(p.Role)).Uint(p.First).Uint(p.Last).
		Bool(p.Settled).state(&p.State).end(len(e))
}

func (f *fields) disposition(p *Disposition) {
	p.Role, p.First = Role(f.bool()), f.mandatoryUint("first")
	p.Last, p.Settled, p.State = f.optionalUint().Or(p.First), f.bool(), f.state()
}

// Detach ends a link (AMQP 2.7.7). Without Closed, a durable terminus stays.
type Detach struct {
	Handle uint32
	Closed bool
	Error  *Error
}

func (p *Detach) encode(e Encoder) Encoder {
	return e.begin(detachType).Uint(p.Handle).flag(p.Closed).error(p.Error).end(len(e))
}

// End ends a session (AMQP 2.7.8).
type End struct{ Error *Error }

func (p *End) encode(e Encoder) Encoder { return e.begin(endType).error(p.Error).end(len(e)) }

// Close ends a connection (AMQP 2.7.9).
type Close struct{ Error *Error }

func (p *Close) encode(e Encoder) Encoder { return e.begin(closeType).error(p.Error).end(len(e)) }
