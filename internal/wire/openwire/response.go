package openwire

import "math"

// An Exception is a Java throwable. One with no class is null.
type Exception struct {
	Class   string
	Message string
}

func (e *Exception) fields(c *coder) {
	if c.flag(e.Class != "") {
		c.string(&e.Class)
		c.string(&e.Message)
	}
}

// A Response answers a command. Its kind says which other field it carries.
type Response struct {
	Header
	Kind          Type
	CorrelationID int32
	// Exception belongs to [TypeExceptionResponse].
	Exception Exception
	// Transactions belongs to [TypeDataArrayResponse]. At most 32,767 are sent.
	Transactions []ID
	// Result belongs to [TypeIntegerResponse].
	Result int32
}

// Type implements [Command].
func (r *Response) Type() Type { return r.Kind }

func (r *Response) fields(c *coder) {
	r.Header.fields(c)
	c.int32(&r.CorrelationID)
	switch r.Kind {
	case TypeExceptionResponse:
		r.Exception.fields(c)
	case TypeDataArrayResponse:
		r.transactionFields(c)
	case TypeIntegerResponse:
		c.int32(&r.Result)
	default:
	}
}

func (r *Response) transactionFields(c *coder) {
	if !c.flag(true) {
		return
	}
	count := int16(min(len(r.Transactions), math.MaxInt16))
	c.int16(&count)
	for i := 0; i < int(count) && c.err == nil; i++ {
		if c.reading {
			r.Transactions = append(r.Transactions, ID{})
		}
		c.id(&r.Transactions[i], transactions)
	}
}

// ConnectionError reports the failure of a command that asked for no response.
type ConnectionError struct {
	Header
	Exception  Exception
	Connection ID
}

// Type implements [Command].
func (*ConnectionError) Type() Type { return TypeConnectionError }

func (e *ConnectionError) fields(c *coder) {
	e.Header.fields(c)
	e.Exception.fields(c)
	c.id(&e.Connection, connections)
}
