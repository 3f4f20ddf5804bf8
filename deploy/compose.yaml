# A bus of three nodes on one machine. docs/bus-operations.md says how to make the secrets.
name: tidings

x-node: &node
  build: ..
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  secrets: [tidings.yaml, bus.pem]

x-environment: &environment
  TIDINGS_CONFIG: /run/secrets/tidings.yaml
  TIDINGS_BUS_CREDENTIALS: /run/secrets/bus.pem
  TIDINGS_BUS: 0.0.0.0:6222
  TIDINGS_PEERS: n1:6222,n2:6222,n3:6222

services:
  n1:
    <<: *node
    environment: {<<: *environment, TIDINGS_NODE: n1, TIDINGS_BUS_ADVERTISE: "n1:6222"}
    volumes: ["n1:/data"]
    ports: ["127.0.0.1:61616:61616", "127.0.0.1:5672:5672", "127.0.0.1:61613:61613", "127.0.0.1:8161:8161"]
  n2:
    <<: *node
    environment: {<<: *environment, TIDINGS_NODE: n2, TIDINGS_BUS_ADVERTISE: "n2:6222"}
    volumes: ["n2:/data"]
    ports: ["127.0.0.1:61626:61616", "127.0.0.1:5682:5672", "127.0.0.1:61623:61613", "127.0.0.1:8171:8161"]
  n3:
    <<: *node
    environment: {<<: *environment, TIDINGS_NODE: n3, TIDINGS_BUS_ADVERTISE: "n3:6222"}
    volumes: ["n3:/data"]
    ports: ["127.0.0.1:61636:61616", "127.0.0.1:5692:5672", "127.0.0.1:61633:61613", "127.0.0.1:8181:8161"]

volumes: {n1: {}, n2: {}, n3: {}}

secrets:
  tidings.yaml: {file: secrets/tidings.yaml}
  bus.pem: {file: secrets/bus.pem}
