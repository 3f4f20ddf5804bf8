package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Write writes the configuration as YAML, leaving out what is not set.
func (c *Config) Write(to io.Writer) error { return encode(to, c) }

func encode(to io.Writer, value any) error {
	encoder := yaml.NewEncoder(to)
	encoder.SetIndent(2)
	return errors.Join(encoder.Encode(value), encoder.Close())
}

var urlCredentials = regexp.MustCompile(`[^/,]+@`)

// WithoutSecrets returns a copy that is fit to be shown.
func (c *Config) WithoutSecrets() *Config {
	shown := *c
	shown.Users = maps.Clone(c.Users)
	for name, user := range shown.Users {
		if user.PasswordHash != "" {
			user.PasswordHash = "(hidden)"
			shown.Users[name] = user
		}
	}
	shown.Bus.NATS = urlCredentials.ReplaceAllString(c.Bus.NATS, "(hidden)@")
	shown.Bus.NATSSystem = urlCredentials.ReplaceAllString(c.Bus.NATSSystem, "(hidden)@")
	return &shown
}

// SaveUser adds or replaces one user in a file, or removes it if user is nil. The
// rest of the file keeps its order and comments. The file is replaced whole or
// not at all, and a new one is private to its owner.
func SaveUser(file, name string, user *User) error {
	text, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if text, err = editUser(file, text, name, user); err != nil {
		return err
	}
	if target, err := filepath.EvalSymlinks(file); err == nil {
		file = target
	}
	return replaceFile(file, text)
}

func editUser(file string, text []byte, name string, user *User) ([]byte, error) {
	document, err := parseDocument(file, text)
	if err != nil {
		return nil, err
	}
	var edited bytes.Buffer
	if isNull(document.Content[0]) && len(text) > 0 {
		edited.Write(append(bytes.TrimSpace(text), '\n')) // only comments, which the parser drops
	}
	users := valueOf(document.Content[0], "users", strings.EqualFold)
	if user == nil {
		if i := indexOf(users, name, sameName); i >= 0 {
			users.Content = slices.Delete(users.Content, i, i+2)
		}
	} else if err := valueOf(users, name, sameName).Encode(user); err != nil {
		return nil, err
	}
	if err := encode(&edited, document); err != nil {
		return nil, err
	}
	if err := checkUsersIn(file, edited.Bytes()); err != nil {
		return nil, fmt.Errorf("%s is unchanged, because it would become invalid:\n%w", file, err)
	}
	return edited.Bytes(), nil
}

// checkUsersIn checks only what an edit of users can break. The listeners are
// left out, since flags may have the last word on them.
func checkUsersIn(file string, text []byte) error {
	c, err := Parse(file, text)
	if err != nil {
		return err
	}
	r := new(report)
	c.checkUsers(r)
	return r.err()
}

func sameName(a, b string) bool { return a == b }

func indexOf(mapping *yaml.Node, name string, same func(a, b string) bool) int {
	for i := 0; i < len(mapping.Content); i += 2 {
		if same(mapping.Content[i].Value, name) {
			return i
		}
	}
	return -1
}

// valueOf returns the value of a key, which it adds if it is missing.
func valueOf(mapping *yaml.Node, name string, same func(a, b string) bool) *yaml.Node {
	if i := indexOf(mapping, name, same); i >= 0 {
		return resolve(mapping.Content[i+1])
	}
	if len(mapping.Content) == 0 {
		mapping.Kind, mapping.Tag, mapping.Value, mapping.Style = yaml.MappingNode, "", "", 0
	}
	value := &yaml.Node{Kind: yaml.MappingNode}
	mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: name}, value)
	return value
}
