package server

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/tidings-mq/tidings/internal/config"
)

// certificates serves the TLS files as they are at each handshake, so that a
// renewed certificate needs neither a restart nor a signal.
type certificates struct {
	files config.TLS
	log   *slog.Logger

	mu      sync.Mutex
	seen    [3]fileStamp // at the last attempt to load them
	current *tls.Config
}

type fileStamp struct {
	modified time.Time
	size     int64
}

// loadCertificates returns nil if TLS is not configured.
func loadCertificates(files config.TLS, log *slog.Logger) (c *certificates, err error) {
	if files.Certificate != "" {
		c = &certificates{files: files, log: log}
		c.seen = c.stamps()
		c.current, err = c.load()
	}
	return c, err
}

func (c *certificates) listenerConfig() *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return c.latest(), nil }}
}

// latest keeps the old certificate while the files are unusable, as they are
// between the writing of a new certificate and of its key.
func (c *certificates) latest() *tls.Config {
	c.mu.Lock()
	defer c.mu.Unlock()
	if stamps := c.stamps(); stamps != c.seen {
		c.seen = stamps
		renewed, err := c.load()
		if err != nil {
			c.log.Warn("the TLS files changed and cannot be used; keeping the old ones", "cause", err)
			return c.current
		}
		c.current = renewed
		c.log.Info("TLS files reloaded", "expires", renewed.Certificates[0].Leaf.NotAfter)
	}
	return c.current
}

func (c *certificates) stamps() (stamps [3]fileStamp) {
	for i, file := range []string{c.files.Certificate, c.files.Key, c.files.ClientCA} {
		if info, err := os.Stat(file); err == nil {
			stamps[i] = fileStamp{info.ModTime(), info.Size()}
		}
	}
	return stamps
}

func (c *certificates) load() (*tls.Config, error) {
	pair, err := tls.LoadX509KeyPair(c.files.Certificate, c.files.Key)
	if err != nil {
		return nil, fmt.Errorf("tls.certificate %s with tls.key %s: %w; both must be PEM files, the key without a passphrase",
			c.files.Certificate, c.files.Key, err)
	}
	// Without session tickets, every client is checked against today's authorities.
	loaded := &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12, SessionTicketsDisabled: true}
	if c.files.ClientCA == "" {
		return loaded, nil
	}
	authorities, err := os.ReadFile(c.files.ClientCA)
	if err != nil {
		return nil, fmt.Errorf("tls.client-ca: %w", err)
	}
	loaded.ClientCAs, loaded.ClientAuth = x509.NewCertPool(), tls.VerifyClientCertIfGiven
	if !loaded.ClientCAs.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("tls.client-ca: %s holds no certificate; it must be a PEM file", c.files.ClientCA)
	}
	if c.files.RequireClientCertificate {
		loaded.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return loaded, nil
}
