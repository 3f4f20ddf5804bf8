package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidings-mq/tidings"
)

// commandPatience is how long send and receive wait for a lost broker to return.
const commandPatience = time.Minute

// connectFlags say how to reach a broker over AMQP.
type connectFlags struct {
	url, ca, certificate, key string
	dialer                    tidings.Dialer
}

func addConnectFlags(command *cobra.Command) *connectFlags {
	c := addLoginFlags(command, "")
	command.Flags().StringVar(&c.url, "url", tidings.DefaultURL, "the broker's AMQP `addresses`, with commas between them")
	fromEnvironment(command.Flags(), "url")
	return c
}

// addLoginFlags adds the flags that HTTP needs too, with a prefix before each name.
func addLoginFlags(command *cobra.Command, prefix string) *connectFlags {
	c, flags := new(connectFlags), command.Flags()
	flags.StringVar(&c.dialer.User, prefix+"user", "", "the `name` to log in with")
	flags.StringVar(&c.dialer.Password, prefix+"password", "", "the user's `password`")
	flags.StringVar(&c.ca, prefix+"ca", "", "a PEM `file` of the authorities to trust for TLS")
	flags.StringVar(&c.certificate, prefix+"client-certificate", "", "a PEM `file` with a client certificate")
	flags.StringVar(&c.key, prefix+"client-key", "", "a PEM `file` with that certificate's key")
	fromEnvironment(flags, prefix+"user", prefix+"password", prefix+"ca", prefix+"client-certificate", prefix+"client-key")
	command.MarkFlagsRequiredTogether(prefix+"client-certificate", prefix+"client-key")
	return c
}

func (c *connectFlags) newDialer(command *cobra.Command) (tidings.Dialer, error) {
	dialer := c.dialer
	dialer.Log = slog.New(slog.NewTextHandler(command.ErrOrStderr(), nil))
	if c.ca == "" && c.certificate == "" {
		return dialer, nil
	}
	dialer.TLS = new(tls.Config)
	if c.ca != "" {
		authorities, err := os.ReadFile(c.ca)
		if err != nil {
			return dialer, err
		}
		if dialer.TLS.RootCAs = x509.NewCertPool(); !dialer.TLS.RootCAs.AppendCertsFromPEM(authorities) {
			return dialer, fmt.Errorf("%s holds no PEM certificate", c.ca)
		}
	}
	if c.certificate != "" {
		pair, err := tls.LoadX509KeyPair(c.certificate, c.key)
		if err != nil {
			return dialer, fmt.Errorf("client certificate %s: %w", c.certificate, err)
		}
		dialer.TLS.Certificates = []tls.Certificate{pair}
	}
	return dialer, nil
}

func (c *connectFlags) connect(command *cobra.Command) (*tidings.Conn, error) {
	dialer, err := c.newDialer(command)
	if err != nil {
		return nil, err
	}
	dialer.ReconnectFor = commandPatience
	return dialer.Dial(command.Context(), c.url)
}

// asClient gives the errors of a command that speaks AMQP their exit codes.
func asClient(run func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, arguments []string) error {
		err := run(command, arguments)
		_, chosen := errors.AsType[exitError](err)
		switch {
		case chosen:
		case errors.Is(err, tidings.ErrForbidden):
			return exitError{err, exitForbidden}
		case errors.Is(err, tidings.ErrNotFound):
			return exitError{err, exitNotFound}
		case errors.Is(err, tidings.ErrDisconnected):
			return unreachable(err, "--url")
		}
		return err
	}
}

// unreachable adds what to try when a broker does not answer at the address in a flag.
func unreachable(err error, flag string) error {
	hint := "Is the broker running? " + flag + " says where it is"
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		hint = "Name the authority that signed the broker's certificate with --ca"
	}
	return exitError{fmt.Errorf("%w\n%s", err, hint), exitUnreachable}
}
