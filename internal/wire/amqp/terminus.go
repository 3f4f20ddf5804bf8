package amqp

import "slices"

// A Terminus is a link's source or target (AMQP 3.5.3, 3.5.4), or a transaction
// coordinator, which has only capabilities.
type Terminus struct {
	Address string
	// Durable is 0 for none, 1 for configuration and 2 for unsettled-state.
	Durable           uint32
	ExpiryPolicy      Symbol
	Timeout           uint32
	Dynamic           bool
	DynamicProperties Map
	Capabilities      []Symbol

	// These belong to a source.
	DistributionMode Symbol
	Filter           Map
	DefaultOutcome   State
	Outcomes         []Symbol

	// Coordinator belongs to a target.
	Coordinator bool
}

// Values of a terminus's fields.
const (
	DurableUnsettledState uint32 = 2

	ExpireWithLink Symbol = "link-detach"
	ExpireNever    Symbol = "never"

	DistributeCopy Symbol = "copy"
)

// Has reports whether the terminus lists a capability.
func (t *Terminus) Has(capability Symbol) bool { return slices.Contains(t.Capabilities, capability) }

// Filter returns an entry for a source's filter set.
func Filter(key Symbol, descriptor Descriptor, value any) Pair {
	return Pair{key, Described{uint64(descriptor), value}}
}

func (e Encoder) node(t *Terminus) Encoder {
	return e.optionalString(t.Address).nonzeroUint(t.Durable).optionalSymbol(t.ExpiryPolicy).
		nonzeroUint(t.Timeout).flag(t.Dynamic).pairs(t.DynamicProperties)
}

func (e Encoder) source(t *Terminus) Encoder {
	if t == nil {
		return e.Null()
	}
	return e.begin(sourceType).node(t).optionalSymbol(t.DistributionMode).pairs(t.Filter).
		state(&t.DefaultOutcome).symbols(t.Outcomes).symbols(t.Capabilities).end(len(e))
}

func (e Encoder) target(t *Terminus) Encoder {
	switch {
	case t == nil:
		return e.Null()
	case t.Coordinator:
		return e.begin(coordinatorType).symbols(t.Capabilities).end(len(e))
	}
	return e.begin(targetType).node(t).symbols(t.Capabilities).end(len(e))
}

func (f *fields) terminus() *Terminus {
	descriptor, inner, ok := f.composite()
	if !ok {
		return nil
	}
	t := &Terminus{Coordinator: descriptor == coordinatorType}
	if !t.Coordinator {
		if descriptor != sourceType && descriptor != targetType {
			f.unexpected(descriptor, "a source or target")
		}
		t.Address, t.Durable, t.ExpiryPolicy = inner.string(), inner.uint(), inner.symbol()
		t.Timeout, t.Dynamic, t.DynamicProperties = inner.uint(), inner.bool(), inner.pairs()
	}
	if descriptor == sourceType {
		t.DistributionMode, t.Filter = inner.symbol(), inner.pairs()
		t.DefaultOutcome, t.Outcomes = inner.state(), inner.symbols()
	}
	t.Capabilities = inner.symbols()
	f.fail(inner.err)
	return t
}
