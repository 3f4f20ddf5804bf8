version: "2"

linters:
  default: standard
  enable: [depguard, errorlint, gocritic, misspell, nolintlint, revive, unconvert]
  settings:
    depguard:
      # Imports run one way, as docs/architecture.md lists them. Each rule denies the
      # whole module, and then allows what lies below.
      rules:
        bottom:
          files: ["**/internal/{pack,vfs,wait,wire,xmltext}/**", "!$test"]
          <<: &only
            list-mode: lax
            deny:
              - pkg: github.com/tidings-mq/tidings
                desc: imports run one way; see docs/architecture.md
          allow:
            - &pack github.com/tidings-mq/tidings/internal/pack
            - &vfs github.com/tidings-mq/tidings/internal/vfs
        message:
          files: ["**/internal/message/**", "!$test"]
          <<: *only
          allow:
            - *pack
            - &wire github.com/tidings-mq/tidings/internal/wire
        selector:
          files: ["**/internal/selector/**", "!$test"]
          <<: *only
          allow:
            - &message github.com/tidings-mq/tidings/internal/message
            - &xmltext github.com/tidings-mq/tidings/internal/xmltext
        journal:
          files: ["**/internal/journal/**", "!$test"]
          <<: *only
          allow:
            - *pack
            - *vfs
            - *message
            - &wait github.com/tidings-mq/tidings/internal/wait
            - &journal github.com/tidings-mq/tidings/internal/journal
        engine:
          files: ["**/internal/engine/**", "!$test"]
          <<: *only
          allow:
            - *pack
            - *message
            - *journal
            - &selector github.com/tidings-mq/tidings/internal/selector
        broker:
          files: ["**/internal/broker/**", "!$test"]
          <<: *only
          allow:
            - *message
            - &engine github.com/tidings-mq/tidings/internal/engine
        # Gateways only translate: they know neither the journal nor selectors.
        gateway:
          files: ["**/internal/gateway/**", "!$test"]
          <<: *only
          allow:
            - *wire
            - *message
            - *engine
            - &broker github.com/tidings-mq/tidings/internal/broker
            - github.com/tidings-mq/tidings/internal/gateway
        bus:
          files: ["**/internal/bus/**", "!**/clustertest/**", "!$test"]
          <<: *only
          allow:
            - *pack
            - *vfs
            - *message
            - *journal
            - *engine
            - *broker
            - *wait
            - &bus github.com/tidings-mq/tidings/internal/bus
        admin:
          files: ["**/internal/admin/**", "!$test"]
          <<: *only
          allow:
            - *pack
            - *message
            - *journal
            - *engine
            - *broker
            - *bus
            - github.com/tidings-mq/tidings/internal/admin
        config:
          files: ["**/internal/config/**", "!$test"]
          <<: *only
          allow:
            - *message
            - *selector
            - *journal
            - *engine
            - *broker
            - *xmltext
            - github.com/tidings-mq/tidings/internal/config
        # Importing the client must not compile the broker into a program.
        client:
          files: ["${config-path}/*.go", "${config-path}/{listener,channel,process}/**", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/tidings-mq/tidings/internal
            - pkg: github.com/tidings-mq/tidings/server
          allow: [*wait, *xmltext, github.com/tidings-mq/tidings/internal/wire/amqp]
    revive:
      enable-default-rules: true
      rules:
        - name: file-length-limit
          arguments: [{max: 600}]
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  allow-parallel-runners: true
