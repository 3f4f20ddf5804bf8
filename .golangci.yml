version: "2"

linters:
  default: standard
  enable: [depguard, errorlint, gocritic, misspell, nolintlint, revive, unconvert]
  settings:
    depguard:
      # Imports run one way:
      # cmd -> server -> admin, gateway -> broker -> engine -> journal, selector -> message -> wire -> pack.
      # Each rule denies the whole module and then allows what lies below.
      rules:
        pack:
          files: ["**/internal/pack/**", "!$test"]
          list-mode: lax
          deny: &module
            - pkg: github.com/tidings-mq/tidings
              desc: imports run one way; see docs/architecture.md
        wire:
          files: ["**/internal/wire/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - &pack github.com/tidings-mq/tidings/internal/pack
            - &wire github.com/tidings-mq/tidings/internal/wire
        message:
          files: ["**/internal/message/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*pack, *wire]
        selector:
          files: ["**/internal/selector/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - &message github.com/tidings-mq/tidings/internal/message
            - &selector github.com/tidings-mq/tidings/internal/selector
        journal:
          files: ["**/internal/journal/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - *pack
            - *message
            - &journal github.com/tidings-mq/tidings/internal/journal
            - &vfs github.com/tidings-mq/tidings/internal/vfs
        engine:
          files: ["**/internal/engine/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - *pack
            - *message
            - *selector
            - *journal
            - github.com/tidings-mq/tidings/internal/engine
        broker:
          files: ["**/internal/broker/**", "!$test"]
          deny:
            - pkg: github.com/tidings-mq/tidings/internal/gateway
            - pkg: github.com/tidings-mq/tidings/internal/admin
            - pkg: github.com/tidings-mq/tidings/server
        gateway:
          files: ["**/internal/gateway/**", "!$test"]
          deny:
            - pkg: github.com/tidings-mq/tidings/internal/journal
              desc: gateways only translate
            - pkg: github.com/tidings-mq/tidings/internal/admin
            - pkg: github.com/tidings-mq/tidings/server
        admin:
          files: ["**/internal/admin/**", "!$test"]
          deny:
            - pkg: github.com/tidings-mq/tidings/server
        client:
          files: ["${config-path}/*.go", "${config-path}/{listener,channel,process}/**", "!$test"]
          deny:
            - pkg: github.com/tidings-mq/tidings/internal/engine
              desc: importing the client must not compile the broker into a program
            - pkg: github.com/tidings-mq/tidings/internal/journal
            - pkg: github.com/tidings-mq/tidings/internal/broker
            - pkg: github.com/tidings-mq/tidings/internal/gateway
            - pkg: github.com/tidings-mq/tidings/server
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
