# A bus of three nodes. docs/bus-operations.md says how to make the secret and the image.
apiVersion: v1
kind: Service
metadata:
  name: tidings
spec:
  clusterIP: None
  # Nodes become ready only by finding each other, and consumers must reach a full bus to drain it.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: tidings}
  ports:
    - {name: openwire, port: 61616}
    - {name: amqp, port: 5672}
    - {name: stomp, port: 61613}
    - {name: http, port: 8161}
    - {name: bus, port: 6222}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tidings
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: tidings}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tidings
spec:
  serviceName: tidings
  replicas: 3
  # No node is ready alone.
  podManagementPolicy: Parallel
  # Time for a restarted node's replicas to catch up before the next one stops.
  minReadySeconds: 30
  selector:
    matchLabels: {app.kubernetes.io/name: tidings}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tidings}
    spec:
      # The service would otherwise add TIDINGS_* variables of its own.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: tidings}
      containers:
        - name: tidings
          image: tidings # Name the image that you built and pushed.
          env:
            - name: TIDINGS_NODE
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - {name: TIDINGS_CONFIG, value: /etc/tidings/tidings.yaml}
            - {name: TIDINGS_BUS_CREDENTIALS, value: /etc/tidings/bus.pem}
            - {name: TIDINGS_BUS, value: "0.0.0.0:6222"}
            - {name: TIDINGS_BUS_ADVERTISE, value: "$(TIDINGS_NODE).tidings:6222"}
            - {name: TIDINGS_PEERS, value: "tidings-0.tidings:6222,tidings-1.tidings:6222,tidings-2.tidings:6222"}
            - {name: TIDINGS_CLIENT_HOST, value: "$(TIDINGS_NODE).tidings.$(NAMESPACE).svc"}
          ports:
            - {name: openwire, containerPort: 61616}
            - {name: amqp, containerPort: 5672}
            - {name: stomp, containerPort: 61613}
            - {name: http, containerPort: 8161}
            - {name: bus, containerPort: 6222}
          # With a certificate in tidings.yaml, add scheme: HTTPS to both.
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 12
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: secrets, mountPath: /etc/tidings, readOnly: true}
      volumes:
        - name: secrets
          secret: {secretName: tidings}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
