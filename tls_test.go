package tidings_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/broker"
	"github.com/tidings-mq/tidings/internal/clienttest"
	"github.com/tidings-mq/tidings/internal/testrig"
	"github.com/tidings-mq/tidings/tidingstest"
)

// selfSigned returns a PEM file with a certificate and key that serve broker and client alike.
func selfSigned(t *testing.T) string {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "shop"}, IPAddresses: []net.IP{{127, 0, 0, 1}}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "both.pem")
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	require.NoError(t, os.WriteFile(file, text, 0o600))
	return file
}

func TestTLSAndLogins(t *testing.T) {
	file, ctx := selfSigned(t), clienttest.Context(t)
	hash, err := broker.HashPassword("p@ss word")
	require.NoError(t, err)
	b := tidingstest.Start(t, tidingstest.Config(fmt.Sprintf(`
tls: {certificate: %[1]q, key: %[1]q, client-ca: %[1]q}
users:
  shop: {certificate: shop, admin: true}
  reader: {password-hash: %q, consume: ["queue:work"]}`, file, hash)))
	pair, err := tls.LoadX509KeyPair(file, file)
	require.NoError(t, err)
	trusting := &tls.Config{RootCAs: x509.NewCertPool()}
	trusting.RootCAs.AddCert(pair.Leaf)

	certified := trusting.Clone()
	certified.Certificates = []tls.Certificate{pair}
	clienttest.DialWith(t, b.URL, tidings.Dialer{TLS: certified}).Put(queue, "secret")
	reader := clienttest.DialWith(t, "amqps://reader:p%40ss%20word@"+b.AMQP, tidings.Dialer{TLS: trusting})
	assert.Equal(t, []string{"secret"}, reader.Waiting(queue))
	assert.ErrorIs(t, reader.Send(ctx, queue, tidings.Text("")), tidings.ErrForbidden)

	// A login serves for the next address, but never passes from TLS to the clear.
	down := "reader:p%40ss%20word@" + testrig.FreeAddress(t)
	clienttest.DialWith(t, "amqps://"+down+",amqps://"+b.AMQP, tidings.Dialer{TLS: trusting})
	plain := tidingstest.Start(t, tidingstest.Config(fmt.Sprintf("users: {reader: {password-hash: %q}}", hash)))
	_, err = tidings.Dial(ctx, "amqps://"+down+","+plain.URL)
	assert.ErrorIs(t, err, tidings.ErrForbidden)

	_, err = tidings.Dialer{TLS: trusting, User: "reader", Password: "wrong", WaitForBroker: true}.Dial(ctx, b.URL)
	assert.ErrorIs(t, err, tidings.ErrForbidden)
	_, err = tidings.Dial(ctx, b.URL)
	assert.ErrorAs(t, err, new(x509.UnknownAuthorityError))
	_, err = tidings.Dialer{TLS: trusting}.Dial(ctx, b.AMQP)
	assert.ErrorIs(t, err, tidings.ErrInvalid)
}
