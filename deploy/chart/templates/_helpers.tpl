{{- define "moorline-sync.selector" -}}
app.kubernetes.io/name: moorline-sync
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{- define "moorline-sync.metadata" -}}
name: {{ quote .Release.Name }}
namespace: {{ quote .Release.Namespace }}
labels:
  {{- include "moorline-sync.selector" . | nindent 2 }}
{{- end }}

{{/* An argument or a variable's value. Kubernetes would expand $(NAME) in it. */}}
{{- define "moorline-sync.text" -}}
{{ replace "$" "$$" . | quote }}
{{- end }}

{{/* Grants `rules`, or else the ClusterRole `role`, in `namespace`, or else everywhere. */}}
{{- define "moorline-sync.grant" -}}
{{- /* Releases of one name in two namespaces must not share a role or a binding. */}}
{{- $name := printf "%s:%s:%s" .root.Release.Namespace .root.Release.Name .purpose | quote }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- if .rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
rules:
  {{- toYaml .rules | nindent 2 }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ if .rules }}{{ $kind }}{{ else }}ClusterRole{{ end }}
  name: {{ if .rules }}{{ $name }}{{ else }}{{ quote .role }}{{ end }}
subjects:
  - kind: ServiceAccount
    name: {{ quote .root.Release.Name }}
    namespace: {{ quote .root.Release.Namespace }}
{{- end }}
