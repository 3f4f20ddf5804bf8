package amqp

import "strings"

// The SASL mechanisms that Tidings knows.
const (
	Plain     Symbol = "PLAIN"
	Anonymous Symbol = "ANONYMOUS"
	External  Symbol = "EXTERNAL"
)

// SASLMechanisms is the server's offer (AMQP 5.3.3.1).
type SASLMechanisms struct{ Mechanisms []Symbol }

func (p *SASLMechanisms) encode(e Encoder) Encoder {
	return e.begin(saslMechanismsType).symbols(p.Mechanisms).end(len(e))
}

// SASLInit is the client's choice, with its first response.
type SASLInit struct {
	Mechanism Symbol
	Response  []byte
	Hostname  string
}

func (p *SASLInit) encode(e Encoder) Encoder {
	return e.begin(saslInitType).Symbol(p.Mechanism).optionalBinary(p.Response).optionalString(p.Hostname).end(len(e))
}

// SASLChallenge asks the client for a response.
type SASLChallenge struct{ Challenge []byte }

func (p *SASLChallenge) encode(e Encoder) Encoder {
	return e.begin(saslChallengeType).Binary(p.Challenge).end(len(e))
}

// SASLResponse answers a challenge.
type SASLResponse struct{ Response []byte }

func (p *SASLResponse) encode(e Encoder) Encoder {
	return e.begin(saslResponseType).Binary(p.Response).end(len(e))
}

// SASLOutcome ends the exchange.
type SASLOutcome struct{ Code uint8 }

// The codes of a [SASLOutcome]. Only after SASLTemporary is another try worthwhile.
const (
	SASLOK        uint8 = 0
	SASLRefused   uint8 = 1
	SASLTemporary uint8 = 4
)

func (p *SASLOutcome) encode(e Encoder) Encoder {
	return e.begin(saslOutcomeType).Ubyte(p.Code).end(len(e))
}

// PlainResponse returns the response of the PLAIN mechanism (RFC 4616).
func PlainResponse(user, password string) []byte { return []byte("\x00" + user + "\x00" + password) }

// ParsePlain reads a PLAIN response. A wish to act as another user is ignored.
func ParsePlain(response []byte) (user, password string, ok bool) {
	_, credentials, _ := strings.Cut(string(response), "\x00")
	return strings.Cut(credentials, "\x00")
}
