module github.com/tidings-mq/tidings

go 1.26.0
