package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/tidings-mq/tidings/internal/admin/api"
)

// draftFlags describe a message, to send it or to explain where it would go.
type draftFlags struct {
	api.Draft

	properties []string
}

func addDraftFlags(flags *pflag.FlagSet) *draftFlags {
	d := new(draftFlags)
	flags.StringArrayVarP(&d.properties, "property", "p", nil, "set a property: `NAME[:TYPE]=VALUE`, of type string, int, long, double or bool")
	flags.StringVar(&d.Type, "type", "", "the JMSType")
	flags.StringVar(&d.CorrelationID, "correlation-id", "", "the JMSCorrelationID")
	flags.StringVar(&d.Group, "group", "", "the JMSXGroupID")
	flags.BoolVar(&d.NonPersistent, "non-persistent", false, "let the broker lose the message when it restarts")
	d.Priority = flags.Uint8("priority", 4, "from 0 to 9")
	return d
}

// readProperties fills in Properties, and returns their values in the same order.
func (d *draftFlags) readProperties() (values []any, err error) {
	for _, text := range d.properties {
		p, value, err := parseProperty(text)
		if err != nil {
			return nil, fmt.Errorf("--property %s: %w", text, err)
		}
		d.Properties, values = append(d.Properties, p), append(values, value)
	}
	return values, nil
}

func parseProperty(text string) (p api.Property, value any, err error) {
	name, written, ok := strings.Cut(text, "=")
	if p.Name, p.Type, _ = strings.Cut(name, ":"); !ok || p.Name == "" {
		return p, nil, errors.New("write NAME=VALUE or NAME:TYPE=VALUE")
	}
	p.Value = written
	value, err = p.Parse()
	return p, value, err
}
