apiVersion: apps/v1
kind: Deployment
metadata:
  name: pinnpoint
spec:
  # The autoscaler owns the number of replicas.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8000"
    spec:
      # Or the Service's name would set PINNPOINT_PORT=tcp://... in every pod.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # Draining, the last requests and the timing log's flush: 10 + 60 + 10 s, and a margin.
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: pinnpoint
      containers:
        - name: service
          # An overlay replaces this with the image that you pushed.
          image: pinnpoint:cpu
          ports:
            - {name: http, containerPort: 8000}
          envFrom:
            - configMapRef: {name: pinnpoint}
            # PINNPOINT_DATABASE, and PINNPOINT_API_KEYS if you use keys.
            - secretRef: {name: pinnpoint}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            # Room for four of the largest requests at once, and a full timing buffer.
            limits: {cpu: "2", memory: 4Gi}
          # The first start compiles the kernels.
          startupProbe:
            httpGet: {path: /health/ready, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /health/ready, port: http}
            periodSeconds: 3
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /health/live, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cache, mountPath: /data/cache}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
