package server_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/tidingstest"
)

// issue makes a certificate for 127.0.0.1. Without an issuer it makes an authority.
func issue(t *testing.T, name string, issuer *tls.Certificate) *tls.Certificate {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotAfter: time.Now().Add(time.Hour), IsCA: issuer == nil, BasicConstraintsValid: true,
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: private}
	}
	encoded, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, public, issuer.PrivateKey)
	require.NoError(t, err)
	leaf, err := x509.ParseCertificate(encoded)
	require.NoError(t, err)
	return &tls.Certificate{Certificate: [][]byte{encoded}, PrivateKey: private, Leaf: leaf}
}

// save writes a certificate and its key to one file.
func save(t *testing.T, file string, c *tls.Certificate) {
	t.Helper()
	key, err := x509.MarshalPKCS8PrivateKey(c.PrivateKey)
	require.NoError(t, err)
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Leaf.Raw})
	require.NoError(t, os.WriteFile(file, append(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))
}

type secureBroker struct {
	*tidingstest.Broker

	authority *tls.Certificate
	file      string
}

func startSecure(t *testing.T, requireCertificate bool) secureBroker {
	t.Helper()
	b := secureBroker{authority: issue(t, "authority", nil), file: filepath.Join(t.TempDir(), "broker.pem")}
	save(t, b.file, issue(t, "broker", b.authority))
	save(t, b.file+".ca", b.authority)
	b.Broker = tidingstest.Start(t, tidingstest.Config(fmt.Sprintf(`
tls: {certificate: %[1]q, key: %[1]q, client-ca: %[2]q, require-client-certificate: %[3]t}
users:
  till: {certificate: till.example, admin: true}
  shop: {%[4]s}`, b.file, b.file+".ca", requireCertificate, password(t))))
	return b
}

func (b secureBroker) client(own ...tls.Certificate) *tls.Config {
	trusted := x509.NewCertPool()
	trusted.AddCert(b.authority.Leaf)
	return &tls.Config{RootCAs: trusted, Certificates: own}
}

func (b secureBroker) presentedAt(t *testing.T, address string) string {
	t.Helper()
	conn, err := tls.DialWithDialer(&net.Dialer{Timeout: patience}, "tcp", address, b.client())
	require.NoError(t, err)
	defer conn.Close()
	return conn.ConnectionState().PeerCertificates[0].Subject.CommonName
}

func TestEveryListenerServesTheCurrentCertificate(t *testing.T) {
	b := startSecure(t, false)
	require.NoError(t, os.WriteFile(b.file, []byte("half written"), 0o600))
	assert.Equal(t, "broker", b.presentedAt(t, b.AMQP))
	save(t, b.file, issue(t, "renewed broker", b.authority))
	for _, address := range []string{b.OpenWire, b.AMQP, b.STOMP, b.HTTP} {
		assert.Equal(t, "renewed broker", b.presentedAt(t, address))
	}
}

func TestOnlyATrustedCertificateStandsForItsUser(t *testing.T) {
	b := startSecure(t, false)
	till := b.client(*issue(t, "till.example", b.authority))
	conn := dial(t, tidings.Dialer{TLS: till}, b.URL)
	require.NoError(t, send(t, conn, "sales", "sold"))
	receive(t, conn, "sales", "sold")
	dial(t, tidings.Dialer{TLS: b.client(), User: "shop", Password: "secret"}, b.URL)

	response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: till}}).Get("https://" + b.HTTP + "/")
	require.NoError(t, err)
	defer response.Body.Close()
	assert.NotEqual(t, http.StatusUnauthorized, response.StatusCode)

	for _, c := range []*tls.Certificate{issue(t, "stranger", b.authority), issue(t, "till.example", issue(t, "authority", nil))} {
		_, err := tidings.Dialer{TLS: b.client(*c)}.Dial(patient(t), b.URL)
		assert.Error(t, err)
	}
}

func TestCertificateCanBeRequiredOfEverybody(t *testing.T) {
	b := startSecure(t, true)
	_, err := tidings.Dialer{TLS: b.client(), User: "shop", Password: "secret"}.Dial(patient(t), b.URL)
	require.Error(t, err)
	dial(t, tidings.Dialer{TLS: b.client(*issue(t, "any", b.authority)), User: "shop", Password: "secret"}, b.URL)
}
