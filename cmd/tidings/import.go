package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"unicode/utf8"

	"github.com/magiconair/properties"
	"github.com/spf13/cobra"

	"github.com/tidings-mq/tidings/internal/config"
	"github.com/tidings-mq/tidings/internal/config/activemq"
)

func newImportCommand() *cobra.Command {
	var output string
	var propertyFiles []string
	command := &cobra.Command{
		Use:   "import ACTIVEMQ.XML",
		Short: "Convert an ActiveMQ Classic configuration",
		Long: `Write the configuration that is equivalent to an activemq.xml: connectors, virtual
and composite destinations, dead-letter and redelivery policy, limits, and simple
users with their authorization. Each setting that is not carried over, or now acts
differently, is listed on standard error.`,
		Example: `  tidings import conf/activemq.xml --output tidings.yaml
  tidings import conf/activemq.xml --properties conf/credentials.properties`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, files []string) error {
			return importActiveMQ(command, files[0], propertyFiles, output)
		},
	}
	command.Flags().StringVarP(&output, "output", "o", "", "write to this new `file` instead of standard output")
	command.Flags().StringArrayVar(&propertyFiles, "properties", nil, "a Java properties `file` that fills ${placeholders}; may be repeated")
	return command
}

func importActiveMQ(command *cobra.Command, file string, propertyFiles []string, output string) error {
	values := map[string]string{}
	for _, name := range propertyFiles {
		text, err := os.ReadFile(name)
		if err != nil {
			return err
		}
		loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
		if !utf8.Valid(text) {
			loader.Encoding = properties.ISO_8859_1 // as Java has it
		}
		loaded, err := loader.LoadBytes(bytes.TrimPrefix(text, []byte("\uFEFF")))
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		maps.Copy(values, loaded.Map())
	}
	source, err := os.Open(file)
	if err != nil {
		return err
	}
	defer source.Close()
	converted, notes, err := activemq.Import(source, values)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}

	if err := writeImported(command.OutOrStdout(), output, converted); err != nil {
		return err
	}
	for _, note := range notes {
		command.PrintErrln(note)
	}
	if err := converted.Check(); err != nil {
		return fmt.Errorf("the configuration was written, but needs mending by hand:\n%w", err)
	}
	return nil
}

// writeImported replaces no file, and keeps a new one private: it may hold password hashes.
func writeImported(standard io.Writer, output string, c *config.Config) error {
	if output == "" {
		return c.Write(standard)
	}
	file, err := os.OpenFile(output, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return fmt.Errorf("%w; --output must name a new file", err)
	}
	return errors.Join(c.Write(file), file.Close())
}
