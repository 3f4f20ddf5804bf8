package stomp

// A reply is what follows once the effects of a frame are durable.
type reply struct {
	// receipt, if set, is answered by a RECEIPT. That of a SEND also has a messageID.
	receipt, messageID string
	then               func()
	// coversAcks is set if it vouches for acknowledgements outside transactions.
	coversAcks bool
}

func (s *session) reply(r reply) {
	if r.receipt == "" && r.then == nil {
		return
	}
	s.replies.Add(r)
	if r.coversAcks {
		s.replies.CoverAcks()
	}
}

func (s *session) give(r *reply) {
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
