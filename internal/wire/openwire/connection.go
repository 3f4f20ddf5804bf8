package openwire

// A Signal is a command with no fields: a keep-alive, a shutdown or a flush.
type Signal struct {
	Header
	Kind Type
}

// Type implements [Command].
func (s *Signal) Type() Type { return s.Kind }

// BrokerInfo introduces the broker. XA clients take it for the resource manager.
type BrokerInfo struct {
	Header
	Broker ID
	Name   string
}

// Type implements [Command].
func (*BrokerInfo) Type() Type { return TypeBrokerInfo }

func (b *BrokerInfo) fields(c *coder) {
	b.Header.fields(c)
	c.cached(&b.Broker, brokers)
	c.skipText()       // URL
	c.skipIDs(brokers) // peers, which only a network of brokers has
	c.string(&b.Name)
	c.skipFlags(5) // slave, master, fault tolerant, duplex, network
	c.skipInt64()  // connection number
	c.skipText()   // upload URL
	c.skipText()   // network properties
}

// ConnectionInfo logs in.
type ConnectionInfo struct {
	Header
	Connection ID
	ClientID   string
	Password   string
	User       string
	// FaultTolerant is set by a client that reconnects by itself, and Reconnect
	// when it is doing so.
	FaultTolerant bool
	Reconnect     bool
}

// Type implements [Command].
func (*ConnectionInfo) Type() Type { return TypeConnectionInfo }

func (i *ConnectionInfo) fields(c *coder) {
	i.Header.fields(c)
	c.cached(&i.Connection, connections)
	c.string(&i.ClientID)
	c.string(&i.Password)
	c.string(&i.User)
	c.skipIDs(brokers)
	c.skipFlags(3) // master connector, manageable, client master
	c.bool(&i.FaultTolerant)
	c.bool(&i.Reconnect)
	c.skipText() // client address
}

// ConnectionControl precedes the login of a client that reconnects. From the broker,
// it tells a failover client where else it may connect.
type ConnectionControl struct {
	Header
	FaultTolerant bool
	// Brokers is a comma-separated list of URIs.
	Brokers string
}

// Type implements [Command].
func (*ConnectionControl) Type() Type { return TypeConnectionControl }

func (k *ConnectionControl) fields(c *coder) {
	k.Header.fields(c)
	c.skipFlags(2) // close, exit
	c.bool(&k.FaultTolerant)
	c.skipFlags(2) // resume, suspend
	c.string(&k.Brokers)
	c.skipText()         // reconnect to
	c.skipFlags(1)       // rebalance
	c.bytes(new([]byte)) // token
}

// SessionInfo opens a session.
type SessionInfo struct {
	Header
	Session ID
}

// Type implements [Command].
func (*SessionInfo) Type() Type { return TypeSessionInfo }

func (i *SessionInfo) fields(c *coder) {
	i.Header.fields(c)
	c.cached(&i.Session, sessions)
}

// LastDeliveredUnknown is the [RemoveInfo.LastDelivered] of a client that cannot tell.
const LastDeliveredUnknown = -2

// RemoveInfo closes a connection, session, consumer or producer, and all within it.
type RemoveInfo struct {
	Header
	Object ID
	// LastDelivered is the highest [MessageID.BrokerSequence] among the messages
	// that each consumer last handed to the application.
	LastDelivered int64
}

// Type implements [Command].
func (*RemoveInfo) Type() Type { return TypeRemoveInfo }

func (i *RemoveInfo) fields(c *coder) {
	i.Header.fields(c)
	c.cached(&i.Object, removables)
	c.int64(&i.LastDelivered)
}

// DestinationInfo creates or deletes a destination, or announces that this happened.
type DestinationInfo struct {
	Header
	Connection  ID
	Destination ID
	Remove      bool
}

// Type implements [Command].
func (*DestinationInfo) Type() Type { return TypeDestinationInfo }

func (i *DestinationInfo) fields(c *coder) {
	i.Header.fields(c)
	c.cached(&i.Connection, connections)
	c.cached(&i.Destination, destinations)
	operation := boolByte(i.Remove)
	c.byte(&operation)
	i.Remove = operation == 1
	c.skipInt64() // timeout
	c.skipIDs(brokers)
}

// A TransactionStep is what a [TransactionInfo] asks for.
type TransactionStep uint8

// The steps. A local transaction uses only Begin, CommitOnePhase and Rollback.
const (
	Begin TransactionStep = iota
	Prepare
	CommitOnePhase
	CommitTwoPhase
	Rollback
	Recover
	Forget
	End
)

// TransactionInfo moves a transaction on.
type TransactionInfo struct {
	Header
	Connection  ID
	Transaction ID
	Step        TransactionStep
}

// Type implements [Command].
func (*TransactionInfo) Type() Type { return TypeTransactionInfo }

func (i *TransactionInfo) fields(c *coder) {
	i.Header.fields(c)
	c.cached(&i.Connection, connections)
	c.cached(&i.Transaction, transactions)
	c.byte((*uint8)(&i.Step))
}
