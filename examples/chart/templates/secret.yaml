apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData:
  user: notes
  password: {{ randAlphaNum 24 | quote }}
