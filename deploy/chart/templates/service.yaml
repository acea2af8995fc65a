apiVersion: v1
kind: Service
metadata:
  {{- include "moorline-sync.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "moorline-sync.selector" . | nindent 4 }}
  ports:
    - name: http
      port: 80
      targetPort: http
