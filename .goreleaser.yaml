# goreleaser release --snapshot --clean
version: 2
project_name: tidings

builds:
  - main: ./cmd/tidings
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    # The toolchain records the tag and the commit, which `tidings version` prints.
    flags: [-trimpath, -buildvcs=true]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - {goos: windows, formats: [zip]}
    wrap_in_directory: true
    files: [LICENSE, README.md, CHANGELOG.md, docs/*]

nfpms:
  - formats: [deb]
    maintainer: The Tidings project
    description: |-
      JMS message broker in one binary
      Tidings serves OpenWire, AMQP 1.0 and STOMP clients.
    license: Apache-2.0
    section: net
    dependencies: [adduser, init-system-helpers]
    contents:
      - {src: deploy/debian/tidings.service, dst: /usr/lib/systemd/system/tidings.service, file_info: {mode: 0644}}
      - {src: deploy/debian/tidings.yaml, dst: /etc/tidings/tidings.yaml, type: config, file_info: {mode: 0640}}
      - {src: LICENSE, dst: /usr/share/doc/tidings/copyright, file_info: {mode: 0644}}
      - {src: docs/*, dst: /usr/share/doc/tidings/, file_info: {mode: 0644}}
    scripts:
      postinstall: deploy/debian/postinst
      preremove: deploy/debian/prerm
      postremove: deploy/debian/postrm

# CHANGELOG.md is written for users, and there is nowhere to publish to yet.
changelog: {disable: true}
release: {disable: true}
