package server

import "runtime/debug"

const modulePath = "github.com/tidings-mq/tidings"

// Version returns the version of Tidings that the Go toolchain recorded in this
// program: a tag, or a date and a commit.
func Version() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(build.Deps, &build.Main) {
			if module.Path == modulePath && module.Version != "" {
				return module.Version
			}
		}
	}
	return "(devel)"
}
