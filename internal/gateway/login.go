package gateway

import (
	"fmt"

	"github.com/tidings-mq/tidings/internal/broker"
	"github.com/tidings-mq/tidings/internal/engine"
)

// A loginWatch bounds what a client may spend before it has said who it is.
type loginWatch struct {
	passed    bool
	usedBytes int
	stopTimer func()
}

// Authenticate checks credentials ahead of [Socket.Connect], for SASL. Empty ones
// stand for the client's certificate, or else for anonymous access. A refusal
// matches [broker.ErrLogin] and is slow in coming.
func (s *Socket) Authenticate(user, password string) error {
	if err := s.visitor.Authenticate(s.ctx.Done(), user, password); err != nil {
		return err
	}
	s.login.passed = true
	s.login.stopTimer()
	return nil
}

// CertificateUser returns the user that the client's TLS certificate stands for,
// or "" if there is none.
func (s *Socket) CertificateUser() string { return s.visitor.CertificateUser() }

// Connect logs the client in and has its events passed to Handle. After
// [Socket.Authenticate] it needs no credentials. It may be called again once the
// connection is closed; events of the earlier one are then dropped.
func (s *Socket) Connect(login broker.Login) (*engine.Conn, error) {
	s.stopReplaying()
	if !s.login.passed || login.User != "" || login.Password != "" {
		if err := s.Authenticate(login.User, login.Password); err != nil {
			return nil, err
		}
	}
	login.Client.Wake = s.wake
	connection, relay, err := s.visitor.Connect(s.ctx, login)
	if relay != nil {
		return nil, s.relayBy(relay)
	}
	if s.visitor.Engine != "" {
		s.handover = handover{}
	}
	if err != nil {
		return nil, err
	}
	if s.connection != nil {
		s.connection.Close(engine.Lost)
	}
	s.connection, s.events = connection, eventQueue{}
	return connection, nil
}

func (s *Socket) watchLogin() {
	timeout := s.broker.Limits().LoginTimeout
	s.login.stopTimer = s.After(timeout, func() {
		s.End(fmt.Errorf("no login within %v; check the client's protocol or raise limits.login-timeout", timeout))
	})
}

func (s *Socket) checkLogin(used, unused int) error {
	if s.login.passed {
		return nil
	}
	// JMS clients log in at a connection's first use, which may be much later than
	// their greeting. Where anybody may log in, hurrying them protects nothing.
	if used > 0 && !s.broker.HasUsers() {
		s.login.stopTimer()
	}
	s.login.usedBytes += used
	if limit := s.broker.Limits().LoginBytes; s.login.usedBytes+unused > limit {
		return errBeforeLogin(limit)
	}
	return nil
}

func errBeforeLogin(limit int) error {
	return fmt.Errorf("more than %d bytes before login; check the client's protocol or raise limits.login-size", limit)
}
