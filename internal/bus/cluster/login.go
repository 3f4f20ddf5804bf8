package cluster

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/nats-io/nats.go"
)

// monitored reports whether the servers are asked about themselves over HTTP.
func (o Options) monitored() bool {
	return strings.HasPrefix(o.SystemURL, "http://") || strings.HasPrefix(o.SystemURL, "https://")
}

// checkURLs refuses to reach an external cluster beyond loopback in the clear, or as nobody.
func (o Options) checkURLs(fileLogsIn bool) error {
	err := checkServers("--nats", o.URL, fileLogsIn)
	if err == nil && !o.monitored() {
		err = checkServers("--nats-system", o.SystemURL, false)
	}
	return err
}

// checkServers quotes no URL, which may hold a password.
func checkServers(flag, list string, fileLogsIn bool) error {
	for server := range strings.SplitSeq(list, ",") {
		if server = strings.TrimSpace(server); !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		switch u, err := url.Parse(server); {
		case err != nil || u.Hostname() == "":
			return fmt.Errorf("%s lists something that is no URL; write tls://USER:PASSWORD@HOST:PORT, with commas between", flag)
		case isLoopback(u.Hostname()):
		case u.Scheme != "tls":
			return fmt.Errorf("%s: %s is not on loopback, so it needs TLS; write tls:// before it", flag, u.Host)
		case u.User.Username() == "" && !fileLogsIn:
			return fmt.Errorf("%s: %s is not on loopback, so it needs a login; write tls://USER:PASSWORD@%[2]s, "+
				"or for --nats name a creds file or a client certificate with its key in --bus-credentials", flag, u.Host)
		}
	}
	return nil
}

// An externalLogin is what the credentials file adds to the URLs of an external cluster.
type externalLogin struct {
	// transport is for every connection, and user for those to the bus's account.
	transport, user []nats.Option
}

func (o Options) loadLogin() (login externalLogin, err error) {
	if o.Credentials == "" {
		return login, nil
	}
	data, err := os.ReadFile(o.Credentials)
	if err != nil {
		return login, fmt.Errorf("read the bus's credentials: %w", err)
	}
	if bytes.Contains(data, []byte("BEGIN NATS USER JWT")) {
		login.user = []nats.Option{nats.UserCredentials(o.Credentials)}
	}
	secure, err := clientTLS(data)
	if err == nil && secure == nil && login.user == nil {
		err = errors.New("it holds neither a NATS user nor a certificate")
	}
	if err != nil {
		return login, fmt.Errorf("%s is of no use with --nats: %w", o.Credentials, err)
	}
	if secure != nil {
		login.transport = []nats.Option{nats.Secure(secure)}
	}
	return login, o.checkURLs(login.user != nil || secure != nil && secure.Certificates != nil)
}

// clientTLS trusts the certificates in a file besides the system's, and presents the
// first if its key is there. It returns nil if there are none.
func clientTLS(data []byte) (config *tls.Config, err error) {
	trusted, err := x509.SystemCertPool()
	if err != nil {
		trusted = x509.NewCertPool()
	}
	found := trusted.AppendCertsFromPEM(data)
	config = &tls.Config{RootCAs: trusted, MinVersion: tls.VersionTLS12}
	if bytes.Contains(data, []byte("PRIVATE KEY-----")) {
		own, err := tls.X509KeyPair(data, data)
		config.Certificates = []tls.Certificate{own}
		return config, err
	} else if !found {
		config = nil
	}
	return config, nil
}
