# Two replicas of the server, on a PostgreSQL of yours. docs/server.md makes the secret.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: joulemark-server
  labels: &labels
    app.kubernetes.io/name: joulemark-server
spec:
  replicas: 2
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      containers:
        - name: server
          image: joulemark:0.1.0 # Build deploy/Dockerfile, and name your registry here.
          env:
            - name: JOULEMARK_TOKEN
              valueFrom: {secretKeyRef: {name: joulemark, key: token}}
            - name: JOULEMARK_DATABASE
              valueFrom: {secretKeyRef: {name: joulemark, key: database}}
          ports:
            - {name: http, containerPort: 9878}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            initialDelaySeconds: 15
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
---
apiVersion: v1
kind: Service
metadata:
  name: joulemark-server
spec:
  selector:
    app.kubernetes.io/name: joulemark-server
  ports:
    - {name: http, port: 9878, targetPort: http}
