# /usr/share/doc/tidings/configuration.md lists every key.
# The broker listens on loopback until it has users: see security.md there.
# After a change: systemctl reload tidings

data: /var/lib/tidings
