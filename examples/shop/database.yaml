apiVersion: v1
kind: Secret
metadata:
  name: db
  namespace: shop
stringData:
  password: not-for-production
---
apiVersion: v1
kind: Service
metadata:
  name: db
  namespace: shop
spec:
  clusterIP: None
  selector:
    app: db
  ports:
    - name: postgres
      port: 5432
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  namespace: shop
spec:
  serviceName: db
  replicas: 1
  selector:
    matchLabels:
      app: db
  template:
    metadata:
      labels:
        app: db
    spec:
      containers:
        - name: postgres
          image: postgres:17
          env:
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: db
                  key: password
            - name: PGDATA
              value: /data/postgres
          readinessProbe:
            exec:
              command: [pg_isready, --host=localhost]
          volumeMounts:
            - name: data
              mountPath: /data
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 1Gi
---
apiVersion: batch/v1
kind: Job
metadata:
  name: schema-1
  namespace: shop
  annotations:
    config.kubernetes.io/depends-on: apps/namespaces/shop/StatefulSet/db
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: psql
          image: postgres:17
          command:
            - psql
            - --host=db
            - --username=postgres
            - --command=CREATE TABLE IF NOT EXISTS orders (id serial PRIMARY KEY, total numeric)
          env:
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef:
                  name: db
                  key: password
