apiVersion: v1
kind: Namespace
metadata:
  name: moorline-sync
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: moorline-sync
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: moorline-sync
spec:
  # Two daemons that do not know of each other would take turns with different commits.
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: moorline-sync
  template:
    metadata:
      labels:
        app.kubernetes.io/name: moorline-sync
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/path: /__/metrics
        prometheus.io/port: "8080"
    spec:
      serviceAccountName: moorline-sync
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: moorline
          # Build it from ../Containerfile, and name it in the `images` of your kustomization.
          image: moorline
          args: [--listen=0.0.0.0:8080, --log-format=json]
          env:
            - name: MOORLINE_REPO
              value: https://git.example.com/platform/manifests.git
          ports:
            - name: http
              containerPort: 8080
          readinessProbe:
            httpGet: {path: /__/ready, port: http}
          livenessProbe:
            httpGet: {path: /__/health, port: http}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: clone
              mountPath: /tmp
      volumes:
        - name: clone
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: moorline-sync
spec:
  selector:
    app.kubernetes.io/name: moorline-sync
  ports:
    - name: http
      port: 80
      targetPort: http
