apiVersion: v1
kind: Namespace
metadata:
  name: moorline-stacks
  labels:
    pod-security.kubernetes.io/enforce: restricted
  annotations:
    # It holds the inventory of every claim.
    moorline.dev/prune: "false"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: moorline-stacks
  namespace: moorline-stacks
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: moorline-stacks
  namespace: moorline-stacks
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: moorline-stacks
  template:
    metadata:
      labels:
        app.kubernetes.io/name: moorline-stacks
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8081"
    spec:
      serviceAccountName: moorline-stacks
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: moorline
          # Build it from ./Containerfile, and name it in the `images` of your kustomization.
          image: moorline-stacks
          args: [--listen=0.0.0.0:8081, --inventory-namespace=moorline-stacks, --log-format=json]
          ports:
            - name: http
              containerPort: 8081
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            # Each worker may be rendering a chart.
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: scratch
              mountPath: /tmp
      volumes:
        - name: scratch
          emptyDir: {}
