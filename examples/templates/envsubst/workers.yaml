apiVersion: apps/v1
kind: Deployment
metadata:
  name: ${CLUSTER_NAME}-workers
spec:
  replicas: ${WORKERS:=1}
  selector:
    matchLabels:
      cluster: ${CLUSTER_NAME}
  template:
    metadata:
      labels:
        cluster: ${CLUSTER_NAME}
    spec:
      containers:
        - name: worker
          image: ${WORKER_IMAGE:=busybox:1.37}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: scripts
  annotations:
    moorline.dev/envsubst: "false"
data:
  greet.sh: echo "Hello from ${HOSTNAME}"
