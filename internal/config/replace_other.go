//go:build !unix

package config

import "os"

func replaceFile(file string, text []byte) error { return os.WriteFile(file, text, 0o600) }
