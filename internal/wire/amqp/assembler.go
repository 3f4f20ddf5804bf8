package amqp

import "bytes"

// An Assembler joins one link's transfers into deliveries. The zero Assembler is
// ready for use.
type Assembler struct {
	// Delivery is what the latest call of Add was about. The payload and state of one
	// that came in a single frame point into that frame.
	Delivery Delivery
	partial  bool
	tooLarge bool
}

// Progress says what a transfer did to its delivery.
type Progress uint8

// The results of [Assembler.Add]. With all but Incomplete the delivery is over, and has
// used one credit.
const (
	Incomplete Progress = iota
	Complete
	Aborted
	// TooLarge means that the delivery exceeded the limit, and its payload was dropped.
	TooLarge
)

// Buffered returns the size of the unfinished delivery.
func (a *Assembler) Buffered() int {
	if !a.partial {
		return 0
	}
	return len(a.Delivery.Payload)
}

// Add takes the link's next transfer. It keeps at most limit bytes of a delivery.
func (a *Assembler) Add(t *Transfer, limit int) (Progress, error) {
	d := &a.Delivery
	switch {
	case a.partial && t.DeliveryID.Or(d.ID) != d.ID:
		return Incomplete, Errorf(NotAllowed, "delivery %d began before delivery %d was complete", t.DeliveryID.Value, d.ID)
	case a.partial:
		a.extend(t, limit)
	case !t.DeliveryID.Set:
		return Incomplete, Errorf(InvalidField, "the first transfer of a delivery has no delivery-id")
	default:
		*d = Delivery{Handle: t.Handle, ID: t.DeliveryID.Value, Format: t.MessageFormat.Value}
		a.tooLarge = len(t.Payload) > limit
		if t.More {
			a.extend(t, limit)
		} else {
			d.Settled, d.State, d.Payload = t.Settled, t.State, t.Payload
		}
	}
	a.partial = t.More && !t.Aborted
	switch {
	case a.partial:
		return Incomplete, nil
	case t.Aborted:
		return Aborted, nil
	case a.tooLarge:
		return TooLarge, nil
	}
	return Complete, nil
}

func (a *Assembler) extend(t *Transfer, limit int) {
	d := &a.Delivery
	d.Settled = d.Settled || t.Settled
	if t.State.Transaction != nil {
		d.State = State{Transaction: bytes.Clone(t.State.Transaction)}
	}
	if a.tooLarge = a.tooLarge || len(d.Payload)+len(t.Payload) > limit; a.tooLarge {
		d.Payload = nil
		return
	}
	if size := len(d.Payload) + len(t.Payload); size > cap(d.Payload) && t.More {
		// Append grows a large slice by a quarter, which leaves four times its size as garbage.
		d.Payload = append(make([]byte, 0, min(2*size, limit)), d.Payload...)
	}
	d.Payload = append(d.Payload, t.Payload...)
}
