module github.com/tidings-mq/tidings

go 1.26.0

require (
	github.com/antchfx/xpath v1.3.9 // indirect
	github.com/stretchr/testify v1.12.1 // indirect
	golang.org/x/net v0.65.0 // indirect
	golang.org/x/text v0.45.0 // indirect
)
