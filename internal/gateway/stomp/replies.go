package stomp

// A reply is what follows once the effects of a frame are durable.
type reply struct {
	// receipt, if set, is answered by a RECEIPT. That of a SEND also has a messageID.
	receipt, messageID string
	then               func()
}

// A replyQueue holds replies, in the order of their frames, until the engine has
// confirmed them. They are numbered from 1, and a number is a confirmation's token.
type replyQueue struct {
	waiting []reply
	// sent and requested are the numbers of the last reply sent, and of the last
	// whose confirmation has been asked for.
	sent, requested uint64
	// coversAcks is set if the next request must wait for acknowledgements too.
	coversAcks bool
}

func (q *replyQueue) add(r reply, coversAcks bool) {
	if r.receipt != "" || r.then != nil {
		q.waiting = append(q.waiting, r)
		q.coversAcks = q.coversAcks || coversAcks
	}
}

func (s *session) reply(r reply) { s.replies.add(r, false) }

func (s *session) requestConfirmation() {
	q := &s.replies
	last := q.sent + uint64(len(q.waiting))
	switch {
	case last == q.requested:
	case q.coversAcks:
		s.conn.ConfirmAcks(last)
	default:
		s.conn.Confirm(last)
	}
	q.requested, q.coversAcks = last, false
}

func (s *session) confirmed(token uint64) {
	q := &s.replies
	for ; q.sent < token; q.sent++ {
		r := q.waiting[0]
		q.waiting[0], q.waiting = reply{}, q.waiting[1:]
		if r.receipt != "" {
			w := s.begin("RECEIPT")
			w.Header("receipt-id", r.receipt)
			w.Optional("message-id", r.messageID)
			s.socket.Out = w.End(nil)
		}
		if r.then != nil {
			r.then()
		}
	}
}
