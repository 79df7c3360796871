# Set the image and the config, and create the two Secrets as docs/deploying.md shows.
apiVersion: v1
kind: ConfigMap
metadata:
  name: rowrelay
data:
  rowrelay.toml: |
    name = "shop"

    # The probes need the console.
    [console]
    listen = "0.0.0.0:8098"

    [[table]]
    name = "orders"
    columns = ["id", "status", "price"]
    search.index = "orders"
    cache.prefix = "orders"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rowrelay
spec:
  replicas: 2
  # Two releases, or two configs, must not run side by side. Changes wait meanwhile.
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: rowrelay
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rowrelay
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: rowrelay
      initContainers:
        # Pods that start together take turns, and all but the first find nothing to do.
        - name: migrate
          image: &image registry.example.com/rowrelay:VERSION
          args: [migrate]
          env:
            - { name: ROWRELAY_CONFIG, value: /etc/rowrelay/rowrelay.toml }
            - { name: DATABASE_URL_FILE, value: /run/secrets/rowrelay/database-url }
          volumeMounts:
            - { name: config, mountPath: /etc/rowrelay, readOnly: true }
            - { name: migrate-secrets, mountPath: /run/secrets/rowrelay, readOnly: true }
          resources:
            requests: { cpu: 100m, memory: 64Mi }
            limits: { memory: 256Mi }
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      containers:
        - name: rowrelay
          image: *image
          args: [run]
          env:
            - { name: ROWRELAY_CONFIG, value: /etc/rowrelay/rowrelay.toml }
            - { name: ROWRELAY_LOG_FORMAT, value: json }
            - { name: ROWRELAY_TOKEN_FILE, value: /run/secrets/rowrelay/token }
            # Remove the line of each server that you do not use.
            - { name: DATABASE_URL_FILE, value: /run/secrets/rowrelay/database-url }
            - { name: AMQP_URL_FILE, value: /run/secrets/rowrelay/amqp-url }
            - { name: ELASTICSEARCH_URL_FILE, value: /run/secrets/rowrelay/elasticsearch-url }
            - { name: REDIS_URL_FILE, value: /run/secrets/rowrelay/redis-url }
          volumeMounts:
            - { name: config, mountPath: /etc/rowrelay, readOnly: true }
            - { name: secrets, mountPath: /run/secrets/rowrelay, readOnly: true }
          ports:
            - { name: console, containerPort: 8098 }
          # Rowrelay checks every table before it listens.
          startupProbe:
            httpGet: { path: /healthz, port: console }
            periodSeconds: 2
            failureThreshold: 150
          # This passes while a server is down, since a restart would not help.
          livenessProbe:
            httpGet: { path: /healthz, port: console }
            timeoutSeconds: 5
          # This gives MySQL 3 seconds to answer.
          readinessProbe:
            httpGet: { path: /readyz, port: console }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext: *confined
      volumes:
        - name: config
          configMap: { name: rowrelay }
        - name: secrets
          secret: { secretName: rowrelay }
        # Only the migration gets the MySQL account that may run DDL.
        - name: migrate-secrets
          secret: { secretName: rowrelay-migrate }
---
apiVersion: v1
kind: Service
metadata:
  name: rowrelay
spec:
  selector:
    app.kubernetes.io/name: rowrelay
  ports:
    - { name: console, port: 8098, targetPort: console }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rowrelay
spec:
  maxUnavailable: 1
  # No pod is ready while MySQL is down, which must not keep a node from being drained.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: rowrelay
