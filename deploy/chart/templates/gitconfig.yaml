{{- if .Values.git.basicAuthSecret }}
{{- $site := regexFind "^https?://[^/]+" .Values.git.url | required "git.basicAuthSecret needs an http(s) URL in git.url" -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "moorline-sync.metadata" . | nindent 2 }}
data:
  # For one host only, since a remote base may name any other.
  config: |
    [credential {{ quote $site }}]
    helper = "!f() { for key in username password; do printf '%s=%s\\n' $key \"$(cat /etc/moorline/basic-auth/$key)\"; done; }; f"
{{- end }}
