package amqp

// An Outcome is the kind of a delivery state. Zero means none.
type Outcome uint8

// The outcomes (AMQP 3.4, 4.5.5), and Received, which is not terminal. Each value is
// also the descriptor.
const (
	Received Outcome = 0x23
	Accepted Outcome = 0x24
	Rejected Outcome = 0x25
	Released Outcome = 0x26
	Modified Outcome = 0x27
	Declared Outcome = 0x33
)

// A State is a delivery state. The zero State is null.
type State struct {
	Outcome Outcome
	// DeliveryFailed and UndeliverableHere belong to Modified.
	DeliveryFailed, UndeliverableHere bool
	// RetryDelay is a Modified's [RetryDelayAnnotation], in milliseconds.
	RetryDelay int64
	// Transaction is the new transaction's id with Declared. With any other outcome,
	// or none, it makes this a transactional-state.
	Transaction []byte
	// Error belongs to Rejected.
	Error *Error
}

// IsTerminal reports whether the state decides the delivery's fate.
func (s *State) IsTerminal() bool { return s.Outcome != 0 && s.Outcome != Received }

func (e Encoder) state(s *State) Encoder {
	if s.Transaction != nil && s.Outcome != Declared {
		return e.begin(transactionalType).Binary(s.Transaction).outcome(s).end(len(e))
	}
	return e.outcome(s)
}

func (e Encoder) outcome(s *State) Encoder {
	if s.Outcome == 0 {
		return e.Null()
	}
	out := e.begin(Descriptor(s.Outcome))
	switch s.Outcome {
	case Received:
		out = out.Uint(0).Ulong(0)
	case Rejected:
		out = out.error(s.Error)
	case Modified:
		out = out.flag(s.DeliveryFailed).flag(s.UndeliverableHere)
		if s.RetryDelay != 0 {
			out = out.Open().Symbol(RetryDelayAnnotation).Long(s.RetryDelay).CloseMap(len(out))
		}
	case Declared:
		out = out.Binary(s.Transaction)
	case Accepted, Released:
	}
	return out.end(len(e))
}

func (f *fields) state() (s State) {
	descriptor, inner, ok := f.composite()
	if ok && descriptor == transactionalType {
		if s.Transaction = inner.bytes(); s.Transaction == nil {
			inner.fail(malformed("a transactional-state names no transaction"))
		}
		outer := inner
		descriptor, inner, ok = outer.composite()
		f.fail(outer.err)
	}
	if !ok {
		return s
	}
	switch descriptor {
	case Descriptor(Received), Descriptor(Accepted), Descriptor(Released):
	case Descriptor(Rejected):
		s.Error = inner.error()
	case Descriptor(Modified):
		s.DeliveryFailed, s.UndeliverableHere = inner.bool(), inner.bool()
		s.RetryDelay, _ = inner.next().Lookup(RetryDelayAnnotation).Int()
	case Descriptor(Declared):
		s.Transaction = inner.bytes()
	default:
		f.unexpected(descriptor, "a delivery state")
	}
	s.Outcome = Outcome(descriptor)
	f.fail(inner.err)
	return s
}

// A Control is the body of a message to a transaction coordinator: a declare, or with
// Discharge set, the end of a transaction (AMQP 4.5.2, 4.5.4).
type Control struct {
	Discharge   bool
	Transaction []byte
	// Fail asks for a rollback.
	Fail bool
}

// Control appends c as a body section.
func (e Encoder) Control(c Control) Encoder {
	e = e.Describe(ValueSection)
	if c.Discharge {
		return e.begin(dischargeType).Binary(c.Transaction).Bool(c.Fail).end(len(e))
	}
	return e.begin(declareType).end(len(e))
}

// Control reads the body as a declare or a discharge.
func (s *Sections) Control() (c Control, err error) {
	section, value := Raw(s.Body).Described()
	descriptor, list := value.Described()
	switch f := readList(list); {
	case section == ValueSection && descriptor == dischargeType:
		c = Control{true, f.bytes(), f.bool()}
		return c, f.err
	case section != ValueSection || descriptor != declareType:
		return c, malformed("a message to the coordinator must be a declare or a discharge")
	case !f.next().IsNull():
		return c, Errorf(NotImplemented, "distributed transactions are not supported; declare without a global-id")
	default:
		return c, f.err
	}
}
