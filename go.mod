module github.com/tidings-mq/tidings

go 1.26.0

require (
	github.com/antchfx/xpath v1.3.9
	github.com/gofrs/flock v0.13.2
	github.com/stretchr/testify v1.12.1
	golang.org/x/net v0.65.0
)

require (
	go.yaml.in/yaml/v3 v3.0.5 // indirect
	golang.org/x/sys v0.51.0 // indirect
	golang.org/x/text v0.45.0 // indirect
)

ignore node_modules
