package cluster

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"os"
	"time"
)

// certificateName stands in for every node's host name. Holding the key is what
// makes a node a member, wherever it runs.
const certificateName = "tidings-bus"

// NewCredentials returns a private key and its certificate, in PEM, for all the
// nodes of one bus to share. They do not expire.
func NewCredentials() ([]byte, error) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: certificateName},
		DNSNames:    []string{certificateName},
		NotBefore:   time.Unix(0, 0),
		NotAfter:    time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC), // RFC 5280, 4.1.2.5
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, err
	}
	key, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		return nil, err
	}
	return append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), nil
}

// loadCredentials presents the file's first certificate and trusts all of them, so
// that the key can be changed one node at a time.
func loadCredentials(path string) (*tls.Config, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the bus's credentials: %w", err)
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	own, err := tls.X509KeyPair(data, data)
	if err != nil {
		return nil, fmt.Errorf("%s is not a file from tidings bus credentials: %w", path, err)
	}
	own.Certificate = own.Certificate[:1]
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(data)
	return &tls.Config{
		Certificates: []tls.Certificate{own}, ServerName: certificateName, MinVersion: tls.VersionTLS13,
		RootCAs: trusted, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
	}, nil
}
