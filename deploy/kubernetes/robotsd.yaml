# Two replicas on a Postgres database of yours. docs/deployment.md shows how to make the two secrets.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: robotsd
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: robotsd
  template:
    metadata:
      labels:
        app.kubernetes.io/name: robotsd
    spec:
      automountServiceAccountToken: false
      # Links to the Service would be variables like ROBOTSD_PORT, which look like misspelt settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 9309
        runAsGroup: 9309
        fsGroup: 9309
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: robotsd
      containers:
        - name: robotsd
          image: robotsd
          ports:
            - name: api
              containerPort: 9309
          env:
            - name: ROBOTSD_DATABASE_URL
              valueFrom:
                secretKeyRef:
                  name: robotsd-database
                  key: url
            - name: ROBOTSD_API_KEYS_FILE
              value: /etc/robotsd/keys/keys
            - name: ROBOTSD_CACHE_SIZE
              value: 1GiB
            # Without a CPU limit the default is one worker for each core of the node.
            - name: ROBOTSD_WORKERS
              value: "2"
          volumeMounts:
            # Mounted whole: Kubernetes never updates a subPath, so changed keys would not arrive.
            - name: keys
              mountPath: /etc/robotsd/keys
              readOnly: true
          resources:
            requests:
              cpu: "1"
              memory: 2Gi
            limits:
              memory: 4Gi
          # The port opens after the migrations, which may take minutes on a large database.
          startupProbe:
            httpGet:
              path: /healthz
              port: api
            periodSeconds: 2
            failureThreshold: 900
          # With /readyz, an outage of the database would take out every replica, and the cached answers with them.
          readinessProbe:
            httpGet:
              path: /healthz
              port: api
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet:
              path: /healthz
              port: api
            timeoutSeconds: 10
            failureThreshold: 6
          lifecycle:
            # SIGTERM closes the port at once, so the Service must first stop sending connections.
            preStop:
              exec:
                command: [sleep, "5"]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      volumes:
        - name: keys
          secret:
            secretName: robotsd-keys
            defaultMode: 288 # 0440
---
apiVersion: v1
kind: Service
metadata:
  name: robotsd
  labels:
    app.kubernetes.io/name: robotsd
spec:
  selector:
    app.kubernetes.io/name: robotsd
  ports:
    - name: api
      port: 9309
      targetPort: api
---
# Its name resolves to every replica, for Prometheus.
apiVersion: v1
kind: Service
metadata:
  name: robotsd-replicas
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: robotsd
  ports:
    - name: api
      port: 9309
      targetPort: api
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: robotsd
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: robotsd
