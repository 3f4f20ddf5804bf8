//go:build linux

package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"

	"software.sslmate.com/src/go-pkcs12"
)

// storePassword is what Java demands for the stores, which live in a private directory for one invocation.
const storePassword = "bench"

// An identity is one self-signed certificate for 127.0.0.1, in the forms that brokers and clients read.
type identity struct {
	certificate, key     string // PEM files
	keyStore, trustStore string // PKCS #12 files
	client               *tls.Config
}

func newIdentity(directory string) (*identity, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "bench"}, NotAfter: time.Now().AddDate(0, 0, 7),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, DNSNames: []string{"localhost"},
	}
	encoded, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(encoded)
	if err != nil {
		return nil, err
	}
	encodedKey, keyErr := x509.MarshalPKCS8PrivateKey(key)
	keyStore, keyStoreErr := pkcs12.Modern.Encode(key, certificate, nil, storePassword)
	trustStore, trustStoreErr := pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{certificate}, storePassword)
	err = errors.Join(keyErr, keyStoreErr, trustStoreErr)

	save := func(name string, content []byte) string {
		path := filepath.Join(directory, name)
		err = errors.Join(err, os.WriteFile(path, content, 0o600))
		return path
	}
	id := &identity{
		certificate: save("certificate.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: encoded})),
		key:         save("key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey})),
		keyStore:    save("keys.p12", keyStore),
		trustStore:  save("trust.p12", trustStore),
		client:      &tls.Config{RootCAs: x509.NewCertPool()},
	}
	id.client.RootCAs.AddCert(certificate)
	return id, err
}

func (id *identity) javaFlags() []string {
	return []string{
		"-Djavax.net.ssl.keyStore=" + id.keyStore, "-Djavax.net.ssl.keyStorePassword=" + storePassword,
		"-Djavax.net.ssl.trustStore=" + id.trustStore, "-Djavax.net.ssl.trustStorePassword=" + storePassword,
	}
}

// either picks the spelling of a setting for how the server is listening.
func (s *server) either(plain, secure string) string {
	if s.tls {
		return secure
	}
	return plain
}
