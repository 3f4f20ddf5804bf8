package server

import (
	"github.com/tidings-mq/tidings/internal/config"
	"github.com/tidings-mq/tidings/internal/vfs"
)

// OnFiles keeps the journal in another file system.
func OnFiles(files vfs.FS) Options { return Options{openLog: diskLog(files)} }

// LocalConfig listens on free loopback ports.
func LocalConfig(data string) *Config {
	c := &Config{Data: data}
	for _, protocol := range config.Protocols {
		c.SetListen(protocol, "127.0.0.1:0")
	}
	return c
}

// WithOpenFiles stands in for the system's limit on descriptors.
func WithOpenFiles(limit int) Options { return Options{openFiles: limit} }
